import type { ReceivedEvent } from '../../contract/client.js'
import { EventsealError } from '../../contract/errors.js'
import type { Protocol } from '../../inbox/protocol.js'
import type { Rows } from '../../stores/rows.js'
import { Instance } from '../engine/instance.js'
import type { SagaRuntime } from '../engine/perform.js'
import { CALL, CAUSE, headerOf, parseCall } from './protocol.js'

/** Several services can share a reply topic, and a reply that is parked must not hold back another of its key. */
export function replyProtocol(service: string): Protocol {
  return {
    isForOthers(delivery) {
      const call = parseCall(headerOf(delivery, CALL))
      return call ? call.service !== service : headerOf(delivery, CAUSE) !== undefined
    },
    laneOf: (_, id) => id,
  }
}

function unexpected(reply: ReceivedEvent, problem: string): EventsealError {
  return new EventsealError('REPLY_UNEXPECTED', `${reply.name} ${problem}`)
}

/**
 * Hands a reply to its saga, and says whether the saga now has work to do. It needs no definition, so any instance of
 * the service can. The row's lock decides between a reply and its timeout.
 *
 * @throws {EventsealError} `REPLY_UNEXPECTED`, which parks the reply, if it answers nothing that was asked.
 */
export async function takeReply<Tx>(
  { environment }: SagaRuntime<Tx>,
  rows: Rows,
  reply: ReceivedEvent,
  header: string | undefined,
): Promise<boolean> {
  const callId = parseCall(header)
  if (!callId) throw unexpected(reply, `does not say what it answers. A participant must echo the header ${CALL}`)
  const instance = await Instance.load(rows, environment, callId.sagaId, 'wait')
  if (!instance) throw unexpected(reply, `is for the saga ${callId.sagaId}, which does not exist`)
  if (instance.row.progress === null) return false
  const { call, calls } = instance.progress
  if (callId.serial > calls) throw unexpected(reply, `answers a command that the saga ${callId.sagaId} has not sent`)

  if (!call || call.id !== header || call.answer) {
    instance.note(`ignored a late or repeated ${reply.name}`)
    await instance.save(rows)
    return false
  }
  if (![...call.replies, ...call.refusals].includes(reply.name))
    throw unexpected(reply, `is no reply to ${call.command}`)
  call.answer = { name: reply.name, data: reply.data }
  instance.note(`got ${reply.name}`)
  instance.dueIn(0)
  await instance.save(rows)
  return true
}
