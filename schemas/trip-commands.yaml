asyncapi: 3.0.0
info:
  title: Trip Commands
  version: 1.0.0
  description: What the Trip service's sagas ask of the Flight and Payment services, and how those answer.
defaultContentType: application/json

channels:
  flight-commands:
    address: flight-commands
    description: Read by the Flight service. Keyed by the flight, so that commands for one flight do not compete.
    messages:
      ReserveSeats:
        $ref: "#/components/messages/ReserveSeats"
      ReleaseSeats:
        $ref: "#/components/messages/ReleaseSeats"
  payment-commands:
    address: payment-commands
    description: Read by the Payment service. Keyed by the traveller.
    messages:
      ChargePayment:
        $ref: "#/components/messages/ChargePayment"
      RefundPayment:
        $ref: "#/components/messages/RefundPayment"
  trip-replies:
    address: trip-replies
    description: Read by each service whose sagas send these commands.
    messages:
      SeatsReserved:
        $ref: "#/components/messages/SeatsReserved"
      SeatsUnavailable:
        $ref: "#/components/messages/SeatsUnavailable"
      SeatsReleased:
        $ref: "#/components/messages/SeatsReleased"
      ChargeAccepted:
        $ref: "#/components/messages/ChargeAccepted"
      ChargeDeclined:
        $ref: "#/components/messages/ChargeDeclined"
      RefundAccepted:
        $ref: "#/components/messages/RefundAccepted"

operations:
  reserveSeats:
    action: send
    channel:
      $ref: "#/channels/flight-commands"
    messages:
      - $ref: "#/channels/flight-commands/messages/ReserveSeats"
    reply:
      channel:
        $ref: "#/channels/trip-replies"
      messages:
        - $ref: "#/channels/trip-replies/messages/SeatsReserved"
        - $ref: "#/channels/trip-replies/messages/SeatsUnavailable"
  releaseSeats:
    action: send
    channel:
      $ref: "#/channels/flight-commands"
    messages:
      - $ref: "#/channels/flight-commands/messages/ReleaseSeats"
    reply:
      channel:
        $ref: "#/channels/trip-replies"
      messages:
        - $ref: "#/channels/trip-replies/messages/SeatsReleased"
  chargePayment:
    action: send
    channel:
      $ref: "#/channels/payment-commands"
    messages:
      - $ref: "#/channels/payment-commands/messages/ChargePayment"
    reply:
      channel:
        $ref: "#/channels/trip-replies"
      messages:
        - $ref: "#/channels/trip-replies/messages/ChargeAccepted"
        - $ref: "#/channels/trip-replies/messages/ChargeDeclined"
  refundPayment:
    action: send
    channel:
      $ref: "#/channels/payment-commands"
    messages:
      - $ref: "#/channels/payment-commands/messages/RefundPayment"
    reply:
      channel:
        $ref: "#/channels/trip-replies"
      messages:
        - $ref: "#/channels/trip-replies/messages/RefundAccepted"

components:
  schemas:
    Seats:
      description: A number of seats on one flight.
      type: integer
      minimum: 1
  messages:
    ReserveSeats:
      summary: Set seats on a flight aside for a trip.
      x-key: /flightId
      payload:
        type: object
        required: [tripId, flightId, seats]
        properties:
          tripId:
            $ref: ./common/id.json
          flightId:
            $ref: ./common/id.json
          seats:
            $ref: "#/components/schemas/Seats"
      examples:
        - payload: { tripId: t-18, flightId: f-AMS-LIS, seats: 2 }
    SeatsReserved:
      summary: The seats were set aside.
      x-key: /tripId
      payload:
        type: object
        required: [tripId, bookingId]
        properties:
          tripId:
            $ref: ./common/id.json
          bookingId:
            $ref: ./common/id.json
      examples:
        - payload: { tripId: t-18, bookingId: b-61 }
    SeatsUnavailable:
      summary: The flight has too few seats left, or does not exist.
      x-key: /tripId
      x-refusal: true
      payload:
        type: object
        required: [tripId]
        properties:
          tripId:
            $ref: ./common/id.json
      examples:
        - payload: { tripId: t-18 }
    ReleaseSeats:
      summary: Make the seats that a trip reserved free again.
      x-key: /flightId
      payload:
        type: object
        required: [tripId, flightId, seats]
        properties:
          tripId:
            $ref: ./common/id.json
          flightId:
            $ref: ./common/id.json
          seats:
            $ref: "#/components/schemas/Seats"
      examples:
        - payload: { tripId: t-18, flightId: f-AMS-LIS, seats: 2 }
    SeatsReleased:
      summary: The seats are free again.
      x-key: /tripId
      payload:
        type: object
        required: [tripId]
        properties:
          tripId:
            $ref: ./common/id.json
      examples:
        - payload: { tripId: t-18 }
    ChargePayment:
      summary: Take money from a traveller's balance.
      x-key: /userId
      payload:
        type: object
        required: [tripId, userId, price]
        properties:
          tripId:
            $ref: ./common/id.json
          userId:
            $ref: ./common/id.json
          price:
            $ref: ./common/money.json
      examples:
        - payload: { tripId: t-18, userId: u-5, price: { amount: 24000, currency: EUR } }
    ChargeAccepted:
      summary: The money was taken.
      x-key: /tripId
      payload:
        type: object
        required: [tripId, paymentId]
        properties:
          tripId:
            $ref: ./common/id.json
          paymentId:
            $ref: ./common/id.json
      examples:
        - payload: { tripId: t-18, paymentId: pay-902 }
    ChargeDeclined:
      summary: The traveller's balance is too low, or they have none.
      x-key: /tripId
      x-refusal: true
      payload:
        type: object
        required: [tripId]
        properties:
          tripId:
            $ref: ./common/id.json
      examples:
        - payload: { tripId: t-18 }
    RefundPayment:
      summary: Give back money that a trip was charged.
      x-key: /userId
      payload:
        type: object
        required: [tripId, userId, price]
        properties:
          tripId:
            $ref: ./common/id.json
          userId:
            $ref: ./common/id.json
          price:
            $ref: ./common/money.json
      examples:
        - payload: { tripId: t-18, userId: u-5, price: { amount: 24000, currency: EUR } }
    RefundAccepted:
      summary: The money was given back.
      x-key: /tripId
      payload:
        type: object
        required: [tripId]
        properties:
          tripId:
            $ref: ./common/id.json
      examples:
        - payload: { tripId: t-18 }
