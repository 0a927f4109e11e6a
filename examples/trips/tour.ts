import type { Stock } from './books.js'
import type { Cluster, Request } from './cluster.js'

export interface Stop {
  readonly what: string
  readonly status: number
  readonly result: string
}

/** `run` goes into every id, so that the tour can be taken again on databases that have seen it. */
export function stockFor(run: string): Stock {
  return {
    flights: [
      { id: `AMS-LIS${run}`, free: 4 },
      { id: `AMS-OPO${run}`, free: 4 },
    ],
    accounts: [
      { id: `ada${run}`, balance: 100_000 },
      { id: `bob${run}`, balance: 10_000 },
    ],
  }
}

function resultOf(body: Record<string, unknown>): string {
  const failure = body.failure as { step: string; reason: string; refusal?: string } | undefined
  if (failure) return `compensated at ${failure.step}: ${failure.refusal ?? failure.reason}`
  if (body.flightId) return `${body.status}, ${body.seats} on ${body.flightId}`
  return String(body.state ?? body.error)
}

/** Books, changes and cancels trips through the HTTP API, with a crash on the way. */
export async function takeTour(cluster: Cluster, run: string, onStop: (stop: Stop) => void): Promise<void> {
  const visit = async (what: string, request: Request): Promise<void> => {
    const { status, body } = await cluster.request(request)
    onStop({ what, status, result: resultOf(body) })
  }
  const book = (trip: string, user: string, seats: number): Request => ({
    method: 'POST',
    path: '/trips',
    body: { tripId: trip + run, userId: user + run, flightId: `AMS-LIS${run}`, seats },
  })
  const read = (trip: string): Request => ({ method: 'GET', path: `/trips/${trip}${run}` })
  const cancel = (trip: string): Request => ({ ...read(trip), method: 'DELETE', headers: { 'idempotency-key': '1' } })
  const move = (trip: string): Request => ({
    ...cancel(trip),
    method: 'PUT',
    body: { flightId: `AMS-OPO${run}`, seats: 3 },
  })
  const atOnce = (request: Request): Request => ({
    ...request,
    headers: { ...request.headers, prefer: 'respond-async' },
  })

  await visit('Ada books two seats', book('t-1', 'ada', 2))
  await visit('She sends the same request again', book('t-1', 'ada', 2))
  await visit('She asks for three more, and two are left', book('t-2', 'ada', 3))
  await visit('Bob books a seat that he cannot pay for', book('t-3', 'bob', 1))

  await cluster.kill('payments')
  await visit('Payment is killed, and Ada moves her trip', atOnce(move('t-1')))
  await visit('A reader still gets the approved version', read('t-1'))
  await visit('She books another trip', atOnce(book('t-4', 'ada', 1)))
  await visit('Changing that unfinished trip is rejected', move('t-4'))
  await visit('Cancelling it waits its turn', atOnce(cancel('t-4')))

  await cluster.start(['payments'])
  for (const request of [move('t-1'), cancel('t-4')]) while ((await cluster.request(request)).status === 202);
  await visit('Payment is back, and the first trip has moved', read('t-1'))
  await visit('The other was booked, then cancelled', read('t-4'))
}
