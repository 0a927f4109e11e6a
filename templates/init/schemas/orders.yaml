asyncapi: 3.0.0
info:
  title: Orders
  version: 1.0.0
defaultContentType: application/json

channels:
  orders:
    address: orders
    messages:
      OrderCreated:
        summary: A customer placed an order.
        x-key: /orderId
        payload:
          type: object
          required: [orderId, total]
          properties:
            orderId:
              type: string
              minLength: 1
            total:
              description: What the customer agreed to pay, in cents.
              type: integer
              minimum: 0

operations:
  publishOrderEvents:
    action: send
    channel:
      $ref: "#/channels/orders"
