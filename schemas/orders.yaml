asyncapi: 3.0.0
info:
  title: Orders
  version: 1.0.0
  description: What happens to an order, from when it is placed until it is paid or cancelled.
defaultContentType: application/json

channels:
  orders:
    address: orders
    description: One topic for all of an order's events, so that they keep their order.
    messages:
      OrderCreated:
        $ref: "#/components/messages/OrderCreated"
      OrderPaid:
        $ref: "#/components/messages/OrderPaid"
      OrderCancelled:
        $ref: "#/components/messages/OrderCancelled"

operations:
  publishOrderEvents:
    action: send
    channel:
      $ref: "#/channels/orders"

components:
  messages:
    OrderCreated:
      summary: A customer placed an order.
      x-key: /orderId
      payload:
        $ref: ./orders/order-created.json
      examples:
        - payload:
            orderId: o-1042
            customerId: c-77
            total: { amount: 2598, currency: EUR }
            lines:
              - { productId: p-9, quantity: 2, unitPrice: { amount: 1299, currency: EUR } }
    OrderPaid:
      summary: The payment for an order was received.
      x-key: /orderId
      payload:
        $ref: ./orders/order-paid.json
      examples:
        - payload:
            orderId: o-1042
            paymentId: pay-310
            paid: { amount: 2598, currency: EUR }
    OrderCancelled:
      summary: An order was cancelled, and will not be delivered.
      x-key: /orderId
      payload:
        $ref: ./orders/order-cancelled.json
      examples:
        - payload:
            orderId: o-1042
            reason: out-of-stock
