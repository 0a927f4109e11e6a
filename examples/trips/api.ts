import { createServer, type IncomingMessage, type Server } from 'node:http'
import { json } from 'node:stream/consumers'
import { EventsealError, type SagaClient, type Service } from 'eventseal'
import { ChargePayment, ReserveSeats } from '../../generated/index.js'
import type { TripService } from './services/trips.js'

type Response = [status: number, body: unknown]

const MAX_BODY_BYTES = 4096
const ID = /^[\w.-]+$/
const MAX_SEATS = 9
const WAIT_MS = 20_000
const STATUS_OF_ERROR: Record<string, number> = { SAGA_LOCKED: 409, SAGA_NOT_FOUND: 404, KEY_INVALID: 400 }

class BadRequest extends Error {}

/**
 * POST /trips, and GET, PUT or DELETE /trips/:id. A change needs an `Idempotency-Key` header. The answer comes when the
 * saga has ended, or at once with `Prefer: respond-async`; GET /sagas/:id then shows how it is getting on.
 */
export function tripApi<Tx>(service: Service<Tx>, trips: TripService<Tx>): Server {
  async function run<Input>(
    request: IncomingMessage,
    saga: SagaClient<Input, Tx>,
    key: string,
    input: Input,
  ): Promise<Response> {
    const { id } = await service.transaction((tx) => saga.start(tx, key, input))
    const unfinished: Response = [202, { saga: id, state: 'running' }]
    if (request.headers.prefer === 'respond-async') return unfinished
    try {
      const outcome = await saga.outcome(key, { timeoutMs: WAIT_MS })
      return outcome.state === 'completed' ? [200, { saga: id, state: outcome.state }] : [422, { saga: id, ...outcome }]
    } catch (error) {
      if (error instanceof EventsealError && error.code === 'SAGA_UNFINISHED') return unfinished
      throw error
    }
  }

  async function route(request: IncomingMessage): Promise<Response> {
    const [, collection, id] = new URL(request.url ?? '', 'http://localhost').pathname
      .split('/')
      .map(decodeURIComponent)
    if (id && !ID.test(id)) throw new BadRequest('An id takes letters, digits and _ . -')
    switch (`${request.method} /${collection}${id ? '/:id' : ''}`) {
      case 'POST /trips': {
        const body = await bodyOf(request)
        const payment = { tripId: body.tripId, userId: body.userId, price: { amount: 0, currency: 'EUR' } }
        if (!ChargePayment.is(payment) || !ID.test(payment.userId))
          throw new BadRequest('A trip needs a tripId and a userId, of letters, digits and _ . -')
        return run(request, trips.create, payment.tripId, { ...seatsIn(body), userId: payment.userId })
      }
      case 'PUT /trips/:id':
        return run(request, trips.change, requestKey(request, id), seatsIn({ ...(await bodyOf(request)), tripId: id }))
      case 'DELETE /trips/:id':
        return run(request, trips.cancel, requestKey(request, id), { tripId: String(id) })
      case 'GET /trips/:id': {
        const trip = await trips.read(String(id))
        return trip ? [200, trip] : [404, { error: 'There is no such trip' }]
      }
      case 'GET /sagas/:id':
        return [200, await service.sagas.show(String(id))]
      default:
        return [404, { error: 'There is no such route' }]
    }
  }

  return createServer(async (request, response) => {
    const [status, body] = await route(request).catch(explain)
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
  })
}

function explain(error: unknown): Response {
  if (error instanceof BadRequest || error instanceof URIError) return [400, { error: error.message }]
  const status = error instanceof EventsealError && STATUS_OF_ERROR[error.code]
  if (status) return [status, { error: error.message }]
  console.error(error)
  return [500, { error: 'The request failed. It is safe to send it again' }]
}

async function bodyOf(request: IncomingMessage): Promise<Record<string, unknown>> {
  const fits = Number(request.headers['content-length']) <= MAX_BODY_BYTES
  const body = fits && (await json(request).catch(() => undefined))
  if (body && typeof body === 'object') return body as Record<string, unknown>
  throw new BadRequest(`Send a JSON object of at most ${MAX_BODY_BYTES} bytes, with its Content-Length`)
}

function seatsIn({ tripId, flightId, seats }: Record<string, unknown>): ReserveSeats {
  const wanted = { tripId, flightId, seats }
  if (ReserveSeats.is(wanted) && ID.test(wanted.tripId) && ID.test(wanted.flightId) && wanted.seats <= MAX_SEATS)
    return wanted
  throw new BadRequest(`A trip needs a tripId, a flightId, and 1 to ${MAX_SEATS} seats`)
}

function requestKey(request: IncomingMessage, tripId: string | undefined): string {
  const key = request.headers['idempotency-key']
  if (key) return `${tripId}/${key}`
  throw new BadRequest('Send an Idempotency-Key header, so that the request is safe to repeat')
}
