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
  const named = new Map<Message, Naming>()
  const taken = new Set<string>()
  const settle = (message: Message, ladder: Ladder, name: string): void => {
    named.set(message, { plain: ladder[0], name })
    taken.add(name)
    ladders.delete(message)
  }
  // On each rung, a name goes to a message only if no other wants it there.
  for (let rung = 0; rung < RUNGS; rung++) {
    const wanted = new Map<string | undefined, number>()
    for (const ladder of ladders.values()) wanted.set(ladder[rung], (wanted.get(ladder[rung]) ?? 0) + 1)
    for (const [message, ladder] of ladders) {
      const name = ladder[rung]
      if (name !== undefined && wanted.get(name) === 1 && !taken.has(name)) settle(message, ladder, name)
    }
  }
  for (const [message, ladder] of ladders)
    settle(
      message,
      ladder,
      freeName([ladder[0]], (name) => taken.has(name)),
    )
  return named
}

type Ladder = [string, ...(string | undefined)[]]
const RUNGS = 6

function candidates(message: Message, layers: Layers): Ladder {
  const id = fieldOf(layers, 'messageId')?.text ?? idOf(message)
  const channel = [...message.channels].reduce((a: Channel, b) => (b.address < a.address ? b : a))
  const address = channel.address.replace(/\{[^}]*\}/g, ' ')
  const place = /[\p{L}\p{N}]/u.test(address) ? address : channel.id
  const own = fieldOf(layers, 'name')?.text || id
  const plain = own ?? place
  const payload = fieldOf(layers, 'payload')?.reference?.split('/').at(-1)
  const stated = message.node.children().find(({ key }) => /^x-.*(event|message)-?(type|name)$/i.test(key))
  const hint = stated?.text ?? fieldOf(layers, 'title')?.text ?? (payload && stemOf(payload))
  const ladder = [
    plain,
    id,
    own === undefined ? hint : `${place} ${identifier(own, 'Event')}`,
    own && `${channel.id} ${identifier(own, 'Event')}`,
    `${plain} ${[...message.actions]
      .sort()
      .map((action) => (action === 'send' ? 'sent' : 'received'))
      .join(' ')}`,
    hint,
  ]
  return ladder.map((text) => (text ? identifier(text, 'Event') : undefined)) as Ladder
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
