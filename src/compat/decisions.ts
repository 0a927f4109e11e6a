import { relative } from 'node:path'
import { EventsealError } from '../contract/errors.js'
import { type Against, readBaseline } from './baseline/against.js'
import { listed, shellWord } from './findings.js'
import { runGate } from './gate.js'
import { describeVersions, type History } from './history.js'
import { traceLineage } from './lineage.js'
import { folderFor } from './publish.js'
import { writeRecord } from './registry/write.js'
import type { Scope } from './scope.js'
import { noSuchEvent } from './timeline.js'

interface Request {
  readonly reason: string
  readonly against?: Against | undefined
}

/**
 * Records one of the breaks that the gate now reports.
 *
 * @throws {EventsealError} unless the request picks out exactly one.
 */
export async function acceptBreak(
  scope: Scope,
  request: Request & { event: string; rule?: string | undefined; pointer?: string | undefined },
): Promise<{ file: string; change: string }> {
  const { refusals, published } = await runGate(scope, { against: request.against })
  const ofEvent = refusals.filter(({ acceptance }) => acceptance.event === request.event)
  const chosen = ofEvent.filter(({ acceptance: { rule, pointer } }) => {
    return (request.rule ?? rule) === rule && (request.pointer ?? pointer) === pointer
  })
  const choices = (among: typeof refusals): string[] => [
    ...new Set(among.map(({ acceptance: { rule, pointer } }) => `--rule ${rule} --pointer ${shellWord(pointer)}`)),
  ]
  if (ofEvent.length === 0) {
    const hint = 'To let an event be removed, use `eventseal retire`.'
    throw new EventsealError('NO_SUCH_BREAK', `The gate reports no break in ${request.event}. ${hint}`)
  }
  if (choices(chosen).length !== 1) {
    const problem = chosen.length === 0 ? 'has no such break' : 'has several breaks, and each is accepted on its own'
    throw new EventsealError(
      'NO_SUCH_BREAK',
      [`${request.event} ${problem}. Choose one:`, ...choices(ofEvent)].join('\n'),
    )
  }
  // Both ends of a range share a rule and a field, and so does one event that two documents describe.
  const files = chosen.map(({ document, acceptance }) => {
    const folder = folderFor(scope, document.path, published.histories.get(document))
    return writeRecord(folder, { ...acceptance, reason: request.reason })
  })
  return { file: files.join(', '), change: [...new Set(chosen.map(({ acceptance }) => acceptance.change))].join(' ') }
}

/**
 * Retires an event, or versions of one event, or versions of a whole document.
 *
 * @throws {EventsealError} if there is no such event or version, or the latest version is among them.
 */
export async function retire(
  scope: Scope,
  {
    event,
    version,
    before,
    reason,
    against,
  }: Request & { event?: string | undefined; version?: string | undefined; before?: number | undefined },
): Promise<{ file: string; retired: string }> {
  const isWholeEvent = version === undefined && before === undefined
  if (isWholeEvent && event === undefined)
    throw new EventsealError('USAGE', 'Say what to retire: --event, --version or --before.')
  const past = against && isWholeEvent ? (await readBaseline(scope, against)).histories : scope.published
  const owned = [...traceLineage(scope, past).owners.keys()]
  const histories = owned.filter(({ revisions }) => revisions.some(({ name }) => (event ?? name) === name))
  const [history] = histories
  if (!history) throw event ? noSuchEvent(event, scope) : new EventsealError('NO_SUCH_VERSION', 'Nothing is published.')

  if (isWholeEvent && event !== undefined) {
    const revisions = histories.flatMap((one) => one.revisions.filter(({ name }) => name === event))
    const fingerprints = [...new Set(revisions.map(({ snapshot }) => snapshot.fingerprint))].sort()
    const file = writeRecord(folderFor(scope, history.document, history), {
      kind: 'retired-event',
      event,
      fingerprints,
      reason,
    })
    return { file, retired: `${event}, which may now be removed` }
  }
  if (histories.length > 1) {
    const documents = listed(histories.map(({ document }) => relative(scope.base, document)))
    throw new EventsealError('USAGE', `Each document numbers its own versions. Give one as the contract: ${documents}.`)
  }
  const versions = history.versions.filter(({ label, file }) => label === version || file.version < (before ?? 0))
  refuseUnless(versions.length > 0, history, 'There is no such version.')
  const holdsLatest = history.latest.every((latest) => versions.includes(latest))
  refuseUnless(!holdsLatest, history, 'The latest version is what producers now write, so publish a newer one first.')
  const record = {
    kind: 'retired-versions' as const,
    ...(event && { event }),
    versions: versions.map(({ id }) => id),
    reason,
  }
  const file = writeRecord(folderFor(scope, history.document, history), record)
  return { file, retired: `${describeVersions(versions)} of ${event ?? history.latest[0]?.file.title}` }
}

function refuseUnless(condition: boolean, { versions }: History, message: string): void {
  if (!condition)
    throw new EventsealError('NO_SUCH_VERSION', `${message} The registry has ${describeVersions(versions)}.`)
}
