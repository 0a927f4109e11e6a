/** `order-created`, `order_created` and `ORDER_CREATED` all give `OrderCreated`. Letters of any script are kept. */
export function pascalCase(text: string): string {
  const words = text.normalize('NFC').match(/(?:(?![\p{P}\p{Cf}])\p{ID_Continue})+/gu) ?? []
  const shouts = words.length > 1 && !/\p{Ll}/u.test(text)
  return words.map((word) => (shouts ? word.toLowerCase() : word).replace(/^./u, (c) => c.toUpperCase())).join('')
}

/** `OrderCreated` gives `orderCreated`, and `URLChanged` gives `urlChanged`. */
export function camelCase(pascal: string): string {
  return pascal.replace(/^\p{Lu}+?(?=\p{Lu}\p{Ll})|^\p{Lu}+/u, (capitals) => capitals.toLowerCase())
}

/** A PascalCase name that TypeScript takes and that hides no global. `kind` fills in where the text falls short. */
export function identifier(text: string, kind: 'Event' | 'Schema'): string {
  const isReady = /^[A-Z][A-Za-z0-9]*$/.test(text)
  const name = isReady ? text : pascalCase(withoutPackage(text))
  if (name === '') return `Unnamed${kind}`
  if (!isReady && !/^\p{ID_Start}/u.test(name)) return `${kind}${name}`
  return LANGUAGE_GLOBALS.has(name) || (kind === 'Schema' && PLATFORM_GLOBALS.has(name)) ? `${name}${kind}` : name
}

/** `com.acme.orders.OrderCreated` gives `OrderCreated`. `order.created` and `order.Created` stay whole. */
function withoutPackage(text: string): string {
  return /^(?:[a-z][a-z0-9_]*\.){2,}([A-Z][a-z].*)$/.exec(text)?.[1] ?? text
}

/** The first of `candidates` that is free, or else the last of them with the lowest number that is. */
export function freeName(candidates: readonly [string, ...string[]], isTaken: (name: string) => boolean): string {
  const free = candidates.find((name) => !isTaken(name))
  if (free !== undefined) return free
  let number = 2
  while (isTaken(`${candidates.at(-1)}${number}`)) number++
  return `${candidates.at(-1)}${number}`
}

// Fixed lists, since the output must not depend on which Node made it.
const LANGUAGE_GLOBALS = new Set(
  `AggregateError Array ArrayBuffer Atomics Awaited BigInt Boolean DataView Date Error EvalError Exclude Extract Function
  Infinity Intl Iterable Iterator JSON Map Math NaN NonNullable Number Object Omit Partial Pick Promise Proxy RangeError
  Readonly ReadonlyArray Record ReferenceError Reflect RegExp Required ReturnType Set String Symbol SyntaxError Temporal
  TypeError Uint8Array URIError WeakMap WeakRef WeakSet`.split(/\s+/),
)
const PLATFORM_GLOBALS = new Set(
  'Blob Buffer Event EventTarget File FormData Headers Parameters Request Response URL URLSearchParams WebSocket'.split(
    ' ',
  ),
)
