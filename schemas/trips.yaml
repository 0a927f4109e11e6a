asyncapi: 3.0.0
info:
  title: Trips
  version: 1.0.0
  description: What happens to a trip, its flight booking and its payment. Every event is keyed by the trip.
defaultContentType: application/json

channels:
  trips:
    address: trips
    description: Written by the Trip service.
    messages:
      TripRequested:
        $ref: "#/components/messages/TripRequested"
      TripApproved:
        $ref: "#/components/messages/TripApproved"
      TripRejected:
        $ref: "#/components/messages/TripRejected"
      TripCancelled:
        $ref: "#/components/messages/TripCancelled"
  flights:
    address: flights
    description: Written by the Flight service.
    messages:
      FlightBooked:
        $ref: "#/components/messages/FlightBooked"
      FlightCancelled:
        $ref: "#/components/messages/FlightCancelled"
  payments:
    address: payments
    description: Written by the Payment service.
    messages:
      PaymentCharged:
        $ref: "#/components/messages/PaymentCharged"
      PaymentRefunded:
        $ref: "#/components/messages/PaymentRefunded"

operations:
  publishTripEvents:
    action: send
    channel:
      $ref: "#/channels/trips"
  publishFlightEvents:
    action: send
    channel:
      $ref: "#/channels/flights"
  publishPaymentEvents:
    action: send
    channel:
      $ref: "#/channels/payments"

components:
  messages:
    TripRequested:
      summary: A traveller asked for a trip. It is not yet approved.
      x-key: /tripId
      payload:
        $ref: ./trips/trip-requested.json
      examples:
        - payload:
            tripId: t-18
            userId: u-5
            flightId: f-AMS-LIS
            seats: 2
            price: { amount: 24000, currency: EUR }
    TripApproved:
      summary: A trip, or a change to it, was booked and paid for.
      x-key: /tripId
      payload:
        $ref: ./trips/trip-approved.json
      examples:
        - payload:
            tripId: t-18
            userId: u-5
            flightId: f-AMS-LIS
            seats: 2
            price: { amount: 24000, currency: EUR }
    TripRejected:
      summary: A requested trip could not be booked. Nothing is held or owed for it.
      x-key: /tripId
      payload:
        $ref: ./trips/trip-rejected.json
      examples:
        - payload:
            tripId: t-18
            userId: u-5
            reason: no-seats
    TripCancelled:
      summary: An approved trip was cancelled.
      x-key: /tripId
      payload:
        $ref: ./trips/trip-cancelled.json
      examples:
        - payload:
            tripId: t-18
            userId: u-5
            refund: { amount: 24000, currency: EUR }
    FlightBooked:
      summary: Seats on a flight were set aside for a trip.
      x-key: /tripId
      payload:
        $ref: ./trips/flight-booked.json
      examples:
        - payload:
            tripId: t-18
            bookingId: b-61
            flightId: f-AMS-LIS
            seats: 2
    FlightCancelled:
      summary: A trip's booking was cancelled, and its seats are free again.
      x-key: /tripId
      payload:
        $ref: ./trips/flight-cancelled.json
      examples:
        - payload:
            tripId: t-18
            bookingId: b-61
            flightId: f-AMS-LIS
            seats: 2
    PaymentCharged:
      summary: A traveller was charged for a trip.
      x-key: /tripId
      payload:
        $ref: ./trips/payment-charged.json
      examples:
        - payload:
            tripId: t-18
            paymentId: pay-902
            userId: u-5
            charged: { amount: 24000, currency: EUR }
    PaymentRefunded:
      summary: A charge for a trip was given back.
      x-key: /tripId
      payload:
        $ref: ./trips/payment-refunded.json
      examples:
        - payload:
            tripId: t-18
            paymentId: pay-902
            userId: u-5
            refunded: { amount: 24000, currency: EUR }
