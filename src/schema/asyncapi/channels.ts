import { isObject } from '../../contract/json.js'
import { checkSpelling } from '../extensions.js'
import type { Reading } from '../reading.js'
import type { Node } from '../source/node.js'
import { fieldOf, kafkaBinding, type Layers } from './layers.js'

export type Action = 'send' | 'receive'

export interface Channel {
  readonly id: string
  readonly layers: Layers
  /** The channel's name in AsyncAPI 2, and its address in 3. */
  readonly address: string
  readonly topic: string
  readonly topicNode: Node
  readonly messages: Set<Message>
}

/** One message object, however many channels carry it. */
export interface Message {
  /** Where it is written out. */
  readonly node: Node
  /** The `$ref`s that lead to it, which may have fields beside them. */
  readonly references: Node[]
  readonly channels: Set<Channel>
  readonly actions: Set<Action>
  readonly replies: Set<Message>
}

const CHANNEL_FIELDS = {
  decisive: ['address', 'messages', 'publish', 'subscribe', 'bindings', 'parameters'],
  others: ['title', 'summary', 'description', 'servers', 'tags', 'externalDocs', 'deprecated'],
}
const OPERATION_2_FIELDS = {
  decisive: ['message'],
  others: ['operationId', 'summary', 'description', 'security', 'tags', 'externalDocs', 'bindings', 'traits'],
}
const OPERATION_3_FIELDS = {
  decisive: ['reply'],
  others: [
    'action',
    'channel',
    'messages',
    'title',
    'summary',
    'description',
    'security',
    'tags',
    'bindings',
    'traits',
  ],
}

/** The messages that a document's channels carry, in the order written, with what its operations say of them. */
export function findMessages(document: Node, major: 2 | 3, reading: Reading): Message[] {
  const { resolver, problems } = reading
  const messages = new Map<string, Message>()
  const channels = new Map<string, Channel>()

  const addMessage = (written: Node, channel: Channel, within: readonly unknown[] = []): Message[] => {
    const chain = resolver.chain(written)
    const node = chain.pop() as Node
    if (node.at('$ref')) return []
    if (!isObject(node.value)) return problems.error(node, 'invalid-document', 'A message must be a mapping.') ?? []
    const members = node.get('oneOf')
    if (within.includes(node.value))
      return problems.error(written, 'circular-ref', 'This message is among its own oneOf.') ?? []
    if (members && !node.at('payload')) {
      return members.children().flatMap((member) => addMessage(member, channel, [...within, node.value]))
    }
    const message = messages.get(node.id) ?? {
      node,
      references: [],
      channels: new Set(),
      actions: new Set(),
      replies: new Set(),
    }
    messages.set(node.id, message)
    message.references.push(...chain)
    message.channels.add(channel)
    channel.messages.add(message)
    return [message]
  }

  const addChannel = (written: Node, layers: Layers): Channel => {
    const address = major === 3 ? fieldOf(layers, 'address') : undefined
    if (address && address.text === undefined) {
      problems.error(address, 'invalid-document', 'An address must be text. In YAML, quote one that starts with {.')
    }
    const binding = kafkaBinding(layers, 'topic', resolver, 'error')
    const named = address?.text || written.key
    const channel: Channel = {
      id: written.key,
      layers,
      address: named,
      topic: binding?.text || named,
      topicNode: binding ?? address ?? written,
      messages: new Set(),
    }
    for (const layer of layers) {
      if (!isObject(layer.value ?? {})) problems.error(layer, 'invalid-document', 'A channel must be a mapping.')
      if (!channels.has(layer.id)) channels.set(layer.id, channel)
      checkSpelling(layer, CHANNEL_FIELDS, problems)
    }
    for (const entry of resolver.follow(fieldOf(layers, 'messages'))?.children() ?? []) addMessage(entry, channel)
    // In AsyncAPI 2 the verb says what others may do: they subscribe to what this application sends.
    for (const [verb, action] of [
      ['subscribe', 'send'],
      ['publish', 'receive'],
    ] as const) {
      const operation = resolver.follow(fieldOf(layers, verb))
      if (operation) checkSpelling(operation, OPERATION_2_FIELDS, problems)
      const carried = operation?.get('message')
      for (const message of carried ? addMessage(carried, channel) : []) message.actions.add(action)
    }
    return channel
  }

  /** The messages that an operation or a reply names, or else all those of its channel. */
  const messagesOf = (holder: Node): Message[] => {
    const reference = holder.get('channel')
    const [, target, ...further] = reference ? resolver.chain(reference, 'warning') : []
    const channel = target && (channels.get(target.id) ?? addChannel(target, [target, ...further]))
    const listed = holder.get('messages')?.children() ?? []
    if (listed.length === 0) return [...(channel?.messages ?? [])]
    return listed.flatMap((entry) => {
      const node = resolver.follow(entry, 'warning')
      const known = node && messages.get(node.id)
      if (known && (!channel || known.channels.has(channel))) return [known]
      return node && channel ? addMessage(entry, channel) : []
    })
  }

  const listed = resolver.follow(document.get('channels'))
  if (listed && !isObject(listed.value)) problems.error(listed, 'invalid-document', '"channels" must be a mapping.')
  for (const written of listed?.children() ?? []) {
    addChannel(written, resolver.chain(written))
  }
  for (const written of (major === 3 && resolver.follow(document.get('operations'), 'warning')?.children()) || []) {
    const operation = resolver.follow(written, 'warning')
    if (!operation) continue
    checkSpelling(operation, OPERATION_3_FIELDS, problems)
    const action = operation.get('action')?.text
    if (action !== 'send' && action !== 'receive') {
      problems.warn(
        operation.at('action') ?? operation,
        'invalid-document',
        `An operation's action must be send or receive.`,
      )
    }
    const reply = resolver.follow(operation.get('reply'), 'warning')
    const requests = messagesOf(operation)
    const replies = reply ? messagesOf(reply) : []
    for (const request of requests) for (const answer of replies) if (answer !== request) request.replies.add(answer)
    if (action !== 'send' && action !== 'receive') continue
    for (const request of requests) request.actions.add(action)
    for (const answer of replies) answer.actions.add(action === 'send' ? 'receive' : 'send')
  }
  return [...messages.values()]
}
