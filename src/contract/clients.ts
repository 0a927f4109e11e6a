import type { Consumer, ConsumerOptions, Handler, PublishArguments, Publisher, Subscriber } from './client.js'
import { closest } from './closest.js'
import { EventsealError } from './errors.js'
import type { AnyEventType, DataOf } from './event-type.js'

/** A contract's events, under the names of their methods. */
type EventsByMethod = Readonly<Record<string, AnyEventType>>

/** One method for each event. Each stores the event in `tx` and gives its id, as `service.publish` does. */
export type Producer<Events extends EventsByMethod, Tx> = {
  readonly [Method in keyof Events]: (
    tx: Tx,
    data: DataOf<Events[Method]>,
    ...options: PublishArguments<Events[Method]>
  ) => Promise<string>
}

/** A handler for each event that the consumer wants. The others are counted and passed over. */
export type Handlers<Events extends EventsByMethod, Tx> = {
  readonly [Method in keyof Events]?: Handler<Events[Method], Tx>
}

export type ProducerFactory<Events extends EventsByMethod> = <Tx>(service: Publisher<Tx>) => Producer<Events, Tx>

export type ConsumerFactory<Events extends EventsByMethod> = <Tx>(
  service: Subscriber<Tx>,
  name: string,
  handlers: Handlers<Events, NoInfer<Tx>>,
  options?: ConsumerOptions,
) => Consumer<Tx>

export function defineProducer<Events extends EventsByMethod>(events: Events): ProducerFactory<Events> {
  return <Tx>(service: Publisher<Tx>) => {
    const methods = Object.entries(events).map(([method, type]) => [
      method,
      (tx: Tx, data: unknown, ...options: PublishArguments<AnyEventType>) =>
        service.publish(tx, type, data, ...options),
    ])
    return Object.fromEntries(methods) as Producer<Events, Tx>
  }
}

/** The factory throws if it is given no handler, or an object literal with one for an event that the contract lacks. */
export function defineConsumer<Events extends EventsByMethod>(events: Events): ConsumerFactory<Events> {
  return <Tx>(service: Subscriber<Tx>, name: string, handlers: object, options?: ConsumerOptions) => {
    const methods = Object.keys(events)
    const isLiteral = Object.getPrototypeOf(handlers) === Object.prototype
    const stray = Object.entries(isLiteral ? handlers : {}).find(
      ([method, handler]) => typeof handler === 'function' && !Object.hasOwn(events, method),
    )?.[0]
    if (stray !== undefined) {
      const meant = closest(stray, methods)
      const hint = meant === undefined ? '' : ` Did you mean ${meant}?`
      throw new EventsealError(
        'UNKNOWN_EVENT',
        `Consumer "${name}": the contract has no event for the handler ${stray}.${hint}`,
      )
    }
    const handled = methods.filter((method) => {
      const handler = Reflect.get(handlers, method)
      return typeof handler === 'function' && handler !== Reflect.get(Object.prototype, method)
    })
    if (handled.length === 0) throw new EventsealError('NO_HANDLERS', `Consumer "${name}" was given no handler.`)
    const consumer = service.consumer(name, options)
    for (const method of handled)
      consumer.on(events[method] as AnyEventType, Reflect.get(handlers, method).bind(handlers))
    return consumer
  }
}
