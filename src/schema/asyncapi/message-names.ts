import { addTo } from '../../contract/groups.js'
import { stemOf } from '../json-schema/definition-names.js'
import { freeName, identifier } from '../names.js'
import type { Node } from '../source/node.js'
import type { Channel, Message } from './channels.js'
import { fieldOf, type Layers } from './layers.js'

export interface Naming {
  /** What the message is called, before it is told apart from others of that name. */
  readonly plain: string
  /** Unique in the document. */
  readonly name: string
}

/** Names each message in a way that depends neither on the order of the document nor on its AsyncAPI version. */
export function nameMessages(layersOf: ReadonlyMap<Message, Layers>): Map<Message, Naming> {
  const ladders = new Map([...layersOf].map(([message, layers]) => [message, candidates(message, layers)]))
  const plain = new Map<Message, string>()
  const named = new Map<Message, Naming>()
  const taken = new Set<string>()
  const settle = (message: Message, name: string): void => {
    named.set(message, { plain: plain.get(message) as string, name })
    taken.add(name)
    ladders.delete(message)
  }
  // On each rung, a name goes to a message only if no other wants it there.
  for (let rung = 0; rung < RUNGS; rung++) {
    const wanted = new Map<string, Message[]>()
    for (const [message, ladder] of ladders) {
      const text: string | undefined = ladder.next().value
      const name = text || rung === 0 ? identifier(text ?? '', 'Event') : undefined
      if (name !== undefined) addTo(wanted, name, message)
      if (rung === 0) plain.set(message, name as string)
    }
    for (const [name, [message, rival]] of wanted) if (message && !rival && !taken.has(name)) settle(message, name)
  }
  for (const message of ladders.keys()) {
    const free = freeName([plain.get(message) as string], (name) => taken.has(name))
    settle(message, free)
  }
  return named
}

const RUNGS = 6

/** The text for each rung. Most messages get the first. */
function* candidates(message: Message, layers: Layers): Generator<string | undefined, undefined> {
  const id = fieldOf(layers, 'messageId')?.text ?? idOf(message)
  const channel = [...message.channels].reduce((a: Channel, b) => (b.address < a.address ? b : a))
  const place = (): string => {
    const address = channel.address.replace(/\{[^}]*\}/g, ' ')
    return /[\p{L}\p{N}]/u.test(address) ? address : channel.id
  }
  const own = fieldOf(layers, 'name')?.text || id
  const plain = own ?? place()
  yield plain
  yield id
  const payload = fieldOf(layers, 'payload')?.reference?.split('/').at(-1)
  const stated = message.node.children().find(({ key }) => /^x-.*(event|message)-?(type|name)$/i.test(key))
  const hint = stated?.text ?? fieldOf(layers, 'title')?.text ?? (payload && stemOf(payload))
  yield own === undefined ? hint : `${place()} ${identifier(own, 'Event')}`
  yield own && `${channel.id} ${identifier(own, 'Event')}`
  const verbs = [...message.actions].sort().map((action) => (action === 'send' ? 'sent' : 'received'))
  yield `${plain} ${verbs.join(' ')}`
  yield hint
}

/** The key that a message is written under, or the name of its file. */
function idOf({ node, references }: Message): string | undefined {
  if (!node.parent) return references.map(keyOf).findLast(Boolean) ?? stemOf(node.source.file)
  return keyOf(node) ?? references.map(keyOf).findLast(Boolean)
}

function keyOf(node: Node): string | undefined {
  // AsyncAPI 2 has an inline message under `message`, and its converter to 3 keys one as `<operation>.message`.
  const isAnonymous = Array.isArray(node.parent?.value) || /^$|\.message(\.\d+)?$/.test(node.key)
  return isAnonymous || (node.key === 'message' && node.parent?.key !== 'messages') ? undefined : node.key
}
