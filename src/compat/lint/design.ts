import { nameOfReference, withDefinitions } from '../../contract/definitions.js'
import { isObject, type JsonSchema, joinPointer, type SchemaObject } from '../../contract/json.js'
import { forEachSubschema } from '../../contract/subschemas.js'
import type { Contract, EventModel, Finding, LoadedSchema } from '../../schema/model.js'
import { findingAt, oneLine, quoted } from '../findings.js'
import { inhabitant } from '../prover/index.js'
import { doubtsIn } from '../writable.js'
import { backtracksExponentially } from './backtracking.js'

const IMPERATIVES = new Set(
  `Accept Activate Add Allocate Apply Approve Archive Assign Authorize Book Calculate Cancel Capture Change Charge Check
  Close Complete Confirm Create Deactivate Delete Deliver Dim Disable Dispatch Do Enable Execute Fetch Generate Get Import
  Invite Issue Lock Make Mark Notify Open Pay Place Print Process Publish Refresh Refund Register Reject Release Remove
  Rename Renew Request Reserve Reset Retry Revoke Run Save Schedule Send Set Ship Start Stop Store Submit Subscribe Suspend
  Sync Transfer Trigger Turn Unlock Unsubscribe Update Upload Validate Verify Withdraw`.split(/\s+/),
)
/** Irregular participles, and a few words that also state a fact. */
const FACTS = new Set(
  `Begun Bent Bid Bitten Blown Born Bought Bound Broadcast Broken Brought Built Burnt Cast Caught Chosen Come Complete Cut
  Dealt Done Drawn Driven Due Eaten Fallen Fed Felt Flown Forbidden Forgiven Forgotten Fought Found Frozen Given Gone Got
  Grown Heard Held Hidden Hit Hung Kept Known Laid Learnt Left Lent Let Lit Lost Made Meant Met Overdrawn Overdue
  Overridden Overwritten Paid Put Quit Read Ready Rebuilt Redone Repaid Resent Reset Resold Rewritten Ridden Risen Run Said
  Seen Sent Set Shaken Shot Shown Shut Sold Sought Spent Split Spoken Spread Stolen Struck Stuck Sunk Swept Taken Taught
  Thrown Told Torn Undone Unfrozen Unpaid Unset Upheld Withdrawn Withheld Woken Won Worn Written`.split(/\s+/),
)

/** What will hurt later: names that mislead, events with no order, and schemas that cannot grow or be met. */
export function designFaults({ events, mode }: Contract): Finding[] {
  const answers = new Set(events.flatMap(({ replies, refusals }) => [...replies, ...refusals]))
  const seen = new Set<string>()
  return events.flatMap((event) => {
    const isExchange = answers.has(event.name) || event.replies.length + event.refusals.length > 0
    const mustGrowForward = (event.mode ?? mode) !== 'backward'
    return [
      ...(isExchange ? [] : eventFaults(event)),
      ...[event.payload, event.headers].flatMap((schema) =>
        schema ? schemaFaults(event, schema, mustGrowForward, seen) : [],
      ),
    ]
  })
}

function eventFaults({ name, key, keySchema, placeOf }: EventModel): Finding[] {
  const [first = '', ...others] = name.match(/[A-Z][a-z]*/g) ?? []
  const faults: [rule: string, message: string][] = []
  if (IMPERATIVES.has(first) && others.length > 0 && !others.some((word) => word.endsWith('ed') || FACTS.has(word))) {
    faults.push([
      'command-name',
      'is named as a command.\nAn event says what has happened, in the past tense: EmailRequested, not SendEmail. If it really asks another service to act, give its operation a `reply`.',
    ])
  }
  if (key === undefined && !keySchema) {
    faults.push([
      'no-key',
      'has no key, so its events have no order unless each publish names one.\nPoint `x-key` at the field that identifies the entity: `x-key: /orderId`.',
    ])
  }
  return faults.map(([rule, message]) => findingAt(placeOf(), 'warning', rule, `${name} ${message}`, name))
}

/** A shared definition is looked at once, for the first event that uses it. */
function schemaFaults(event: EventModel, loaded: LoadedSchema, mustGrowForward: boolean, seen: Set<string>): Finding[] {
  const findings: Finding[] = []
  const queue: [JsonSchema, at: string, field: string][] = [[loaded.root, '', '']]
  const visit = (node: JsonSchema, at: string, field: string, isCondition: boolean): void => {
    if (!isObject(node)) return
    const report = (severity: Finding['severity'], rule: string, keyword: string, message: string): void => {
      const text = `${event.name}: ${oneLine(field) || 'its schema'} ${message}`
      findings.push({ ...findingAt(loaded.placeOf(at + keyword), severity, rule, text, event.name), pointer: field })
    }
    for (const [keyword, pattern] of patternsOf(node).filter(([, pattern]) => backtracksExponentially(pattern))) {
      report(
        'error',
        'unsafe-pattern',
        keyword,
        `has the pattern ${quoted(pattern)}, which can take exponential time.\nOne short string could stall every consumer. Rewrite it so that each character can match in only one way: \`^a+$\`, not \`^(a+)+$\`.`,
      )
    }
    const closing = ['additionalProperties', 'unevaluatedProperties'].find((keyword) => node[keyword] === false)
    if (closing && mustGrowForward && !isCondition) {
      report(
        'warning',
        'closed-object',
        `/${closing}`,
        `can never gain a field, since old consumers would refuse it.\nDelete \`${closing}: false\`. Generated producers refuse an undeclared field without it.`,
      )
    }
    if (Array.isArray(node.enum) && node.enum.length > 1 && mustGrowForward && !isCondition) {
      report(
        'warning',
        'closed-enum',
        '/enum',
        'can never gain a value, since old consumers would refuse it.\nUnless the set is final, write `x-extensible-enum` for `enum`.',
      )
    }
    const before = findings.length
    forEachSubschema(node, (subschema, path) => {
      const step = path[0] === 'properties' ? joinPointer([path[1] ?? '']) : (STEPS[path[0]] ?? '')
      visit(subschema, at + joinPointer(path), field + step, isCondition || path[0] === 'if' || path[0] === 'not')
    })
    const isExplained = findings.slice(before).some(({ rule }) => rule === 'empty-schema')
    if (field && !isCondition && !isExplained && isEmpty(node, loaded)) {
      report(
        'error',
        'empty-schema',
        '',
        'accepts no value.\nIts keywords contradict each other. To forbid a field, write `false` as its schema.',
      )
    }
    const name = typeof node.$ref === 'string' ? nameOfReference(node.$ref) : undefined
    if (name === undefined || seen.has(name) || isCondition) return
    seen.add(name)
    queue.push([loaded.definitions[name] ?? true, joinPointer(['$defs', name]), field])
  }
  for (const [node, at, field] of queue) visit(node, at, field, false)
  return findings
}

const STEPS: Readonly<Record<string, string>> = { items: '/0', additionalProperties: '/*', patternProperties: '/*' }

function patternsOf({ pattern, patternProperties = {} }: SchemaObject): [keyword: string, pattern: string][] {
  const names = Object.keys(patternProperties as object)
  const ofNames = names.map((name): [string, string] => [joinPointer(['patternProperties', name]), name])
  return typeof pattern === 'string' ? [['/pattern', pattern], ...ofNames] : ofNames
}

/** A bare `$ref` is judged where it points, and `not: {}` is the older way to write `false`. */
function isEmpty(node: SchemaObject, { definitions }: LoadedSchema): boolean {
  const isDeliberate = isObject(node.not) && Object.keys(node.not).length === 0
  const isAlias = Object.keys(node).length === 1 && '$ref' in node
  if (isDeliberate || isAlias || doubtsIn(node, definitions).length === 0) return false
  return inhabitant(withDefinitions(node, definitions)).verdict === 'empty'
}
