// One of the three services, as a process of its own, which cluster.ts starts.
import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { createService } from 'eventseal'
import { tripApi } from './api.js'
import { openBroker, openDatabase } from './connect.js'
import { flightService } from './services/flights.js'
import { paymentService } from './services/payments.js'
import { tripService } from './services/trips.js'
import type { ServiceName, Settings } from './settings.js'

const name = process.argv[2] as ServiceName
const settings: Settings = JSON.parse(process.env.TRIPS_SETTINGS ?? '')
const database = await openDatabase(settings.stores[name])
const { store } = database
const service = createService({ name, store, broker: await openBroker(settings.broker) })

if (name === 'flights') flightService(service, store)
if (name === 'payments') paymentService(service, store)
const api =
  name === 'trips' ? tripApi(service, tripService(service, store, { timeoutMs: settings.timeoutMs })) : undefined

const parentLetsGo = once(process, 'disconnect')
// Ctrl-C reaches the whole process group. The parent then stops each service in good order.
process.on('SIGINT', () => {})
await service.start()
if (api) await once(api.listen(settings.port, '127.0.0.1'), 'listening')
if (process.connected) process.send?.({ port: (api?.address() as AddressInfo | undefined)?.port })

await parentLetsGo
api?.close().closeAllConnections()
await service.stop()
await database.close()
