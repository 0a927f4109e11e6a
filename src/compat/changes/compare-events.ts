import type { Definitions } from '../../contract/definitions.js'
import { isObject, type JsonSchema } from '../../contract/json.js'
import type { Place } from '../../schema/model.js'
import { listed, quoted } from '../findings.js'
import { fingerprint } from '../fingerprint.js'
import { type LoadedEvent, type NamedEvent, type Part, schemaOf } from '../snapshot.js'
import type { Change } from './change.js'
import { compareSchemas } from './compare-schemas.js'

/** Today's event, or a published one, which has no place in a source file. */
type Successor = NamedEvent & Partial<LoadedEvent>

const NOWHERE: Place = { file: '', line: 0, column: 0 }

/** Every difference between two revisions of an event, harmless or not. This is what loads the prover. */
export function compareEvents(old: NamedEvent, now: Successor): Change[] {
  const hasBoth = (part: Part): boolean => part in old.snapshot && part in now.snapshot
  const addressing = compareAddressing(old, now)
  const keepsTopics = addressing.every(({ rule }) => rule !== 'topic-changed' && rule !== 'topic-added')
  return [
    ...addressing,
    ...comparePart(old, now, 'payload'),
    ...comparePart(old, now, 'headers'),
    ...(keepsTopics && hasBoth('parameters') ? comparePart(old, now, 'parameters') : []),
    ...(hasBoth('keySchema') ? comparePart(old, now, 'keySchema') : []),
  ]
}

function compareAddressing({ snapshot: old }: NamedEvent, { snapshot: now, model }: Successor): Change[] {
  const changes: Change[] = []
  const differs = (
    rule: string,
    facet: 'topic' | 'key' | 'type' | 'contentType',
    [subject, before, after]: [string, string, string],
    victims: string,
  ): void => {
    if (before === after) return
    const what = `the ${subject} changed from ${before} to ${after}.`
    const place = (): Place => model?.placeOf(facet) ?? NOWHERE
    changes.push({
      rule,
      pointer: '',
      identity: rule,
      what,
      outcome: after,
      breaks: {},
      fails: 'always',
      victims,
      place,
    })
  }
  const topics = (names: readonly string[]): string => listed(names.map(quoted))
  const added = now.topics.filter((topic) => !old.topics.includes(topic))
  // An event goes to its first topic unless the producer names another, so a topic after the first is only an offer.
  if (old.topics.some((topic) => !now.topics.includes(topic)) || added[0] === now.topics[0]) {
    const victims = 'old consumers, which would not see new events, and new consumers, which would not see old ones'
    differs('topic-changed', 'topic', ['topic', topics(old.topics), topics(now.topics)], victims)
  } else if (added.length > 0) {
    const what = `it may now also go to ${topics(added)}.`
    changes.push({
      rule: 'topic-added',
      pointer: '',
      identity: 'topic',
      what,
      breaks: {},
      place: () => model?.placeOf() ?? NOWHERE,
    })
  }
  const key = ({ key, keySchema }: typeof old): string =>
    [key !== undefined && quoted(key), keySchema !== undefined && 'a Kafka key schema']
      .filter(Boolean)
      .join(' with ') || 'none'
  const ordered =
    'consumers that rely on order, since old and new events of one entity would go to different partitions'
  // Where x-key names the field, a schema for the key only describes it.
  if (old.key !== now.key || old.key === undefined)
    differs('key-changed', 'key', ['partition key', key(old), key(now)], ordered)
  const unknown = 'old and new consumers, which would each pass over the type that they do not know'
  differs('event-type-changed', 'type', ['event type', quoted(old.type), quoted(now.type)], unknown)
  const content = ({ contentType, cloudEvent }: typeof old): string =>
    quoted(contentType.toLowerCase().replaceAll(' ', '')) + (cloudEvent ? ' as a whole CloudEvent' : '')
  const decoding = 'old and new consumers, which would each decode the other’s events wrongly'
  differs('content-type-changed', 'contentType', ['content type', content(old), content(now)], decoding)
  return changes
}

const OTHER_PARTS = {
  headers: { rule: 'header-changed', noun: 'headers' },
  parameters: { rule: 'topic-changed', noun: 'topic parameters' },
  keySchema: { rule: 'key-changed', noun: 'key' },
}

function comparePart(old: NamedEvent, now: Successor, part: Part): Change[] {
  const [before, after] = [schemaOf(old, part), schemaOf(now, part)]
  if (printOf(before) === printOf(after)) return []
  const placeOf = (pointer: string): Place => now.model?.[part]?.placeOf(pointer) ?? now.model?.placeOf() ?? NOWHERE
  if (part === 'payload') return compareSchemas(before ?? true, after ?? true, 'the payload', placeOf)

  const { rule, noun } = OTHER_PARTS[part]
  const prepared = (schema: JsonSchema | undefined): JsonSchema =>
    part === 'headers' ? asHeaders(schema) : (schema ?? true)
  // A finding's witness is always a payload, so that of another part goes in the sentence.
  return compareSchemas(prepared(before), prepared(after), `the ${noun}`, placeOf).map((change) => {
    const { forward, backward } = change.breaks
    const witness = (forward ?? backward)?.witness
    const isBreak = forward !== undefined || backward !== undefined || change.fails !== undefined
    return {
      ...change,
      rule: isBreak && change.rule !== 'undecided' ? rule : change.rule,
      identity: `${part} ${change.identity}`,
      outcome: [change.rule, change.outcome],
      what: `${change.pointer && `in the ${noun}, `}${change.what}${witness === undefined ? '' : ` For example: ${quoted(witness)}.`}`,
      breaks: { ...(forward && { forward: {} }), ...(backward && { backward: {} }) },
      ...(part === 'keySchema' && isBreak && { fails: 'always' as const }),
    }
  })
}

function printOf(schema: JsonSchema | undefined): string | undefined {
  if (!isObject(schema)) return schema?.toString()
  const { $defs = {}, ...root } = schema
  return fingerprint(root, $defs as Definitions)
}

/** Headers are always an object. With no schema for them, a consumer takes any, and a producer declares none. */
function asHeaders(schema: JsonSchema | undefined): JsonSchema {
  if (schema === undefined) return { type: 'object', 'x-extensible-enum': [{}] }
  return schema === false ? schema : { ...(isObject(schema) && schema), type: 'object' }
}
