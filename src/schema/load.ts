import { resolve } from 'node:path'
import { isAsyncApi, readAsyncApi } from './asyncapi/document.js'
import { ContractError } from './contract-error.js'
import { diskFiles } from './files.js'
import { describesValue, holdsDefinitions, readPlainSchemas } from './json-schema/plain.js'
import type { Loaded, LoadOptions } from './model.js'
import { Problems, startOf } from './problems.js'
import { Reading } from './reading.js'
import { forEachMapping, type Node } from './source/node.js'
import { Sources } from './source/sources.js'

/**
 * Loads an AsyncAPI document, a JSON Schema file, or a folder of them. It reads only through `options.files`, and
 * never from the network.
 *
 * @throws {ContractError} with every fault that would make a type or a validator wrong.
 */
export function loadContracts(given: string, options: LoadOptions = {}): Loaded {
  const path = resolve(given)
  const problems = new Problems(options.lenient ?? false)
  const sources = new Sources(options.files ?? diskFiles, problems, !options.quiet)
  const kind = sources.files.kind(path)
  if (!kind) {
    const message = 'There is no such file or folder. Name a contract, or run `eventseal init` to start one.'
    throw problems.stop(startOf(path), 'no-contract', message)
  }

  const roots = (kind === 'file' ? [path] : sources.below(path)).flatMap((file) => sources.open(file) ?? [])
  const neighbours = (): Node[] => (kind === 'file' ? sources.beside(path) : roots)
  const reading = new Reading(sources, problems, options, neighbours)
  const documents = roots.filter(isAsyncApi)
  const others = roots.filter((root) => !isAsyncApi(root))
  const schemas =
    kind === 'file' ? others.filter((root) => isSchemaFile(root, problems)) : eventFiles(others, roots, reading)
  const contracts = documents.flatMap((document) => readAsyncApi(document, reading) ?? [])
  if (schemas.length > 0) contracts.push(readPlainSchemas(path, schemas, reading))

  if (contracts.length === 0 && problems.errors.length === 0) {
    problems.error(
      startOf(path),
      'no-contract',
      'This folder holds no AsyncAPI document and no JSON Schema of an event.',
    )
  }
  if (contracts.every(({ events }) => events.length === 0)) {
    problems.warn(startOf(path), 'no-events', 'There are no events. A message is one only when a channel carries it.')
  }
  const { errors, warnings } = problems
  if (errors.length > 0) throw new ContractError(errors)
  return { contracts, warnings, files: sources.read }
}

const NEITHER = 'This is neither an AsyncAPI document, which has an "asyncapi" field, nor the JSON Schema of an event'

function isSchemaFile(root: Node, problems: Problems): boolean {
  if (describesValue(root) || JSON.stringify(root.value) === '{}') return true
  return problems.error(root, 'not-a-contract', `${NEITHER}.`) ?? false
}

/** In a folder, a schema file that another refers to is a part, unless it has a topic and only schemas refer to it. */
function eventFiles(candidates: readonly Node[], all: readonly Node[], { resolver, problems }: Reading): Node[] {
  if (candidates.length === 0) return []
  const parts = new Set<string>()
  const ofDocuments = new Set<string>()
  for (const root of all) {
    forEachMapping(root, (mapping) => {
      const written = mapping.reference?.startsWith('#') === false ? mapping.at('$ref') : undefined
      const file = written && (resolver.fileOf(written) ?? resolver.target(written, 'quiet')?.source.file)
      if (file && file !== root.source.file) (isAsyncApi(root) ? ofDocuments : parts).add(file)
    })
  }
  return candidates.filter((root) => {
    const { file } = root.source
    if (ofDocuments.has(file) || (parts.has(file) && !root.at('x-topic'))) return false
    if (describesValue(root)) return true
    if (root.at('channels') && root.at('info')) problems.error(root, 'not-a-contract', `${NEITHER}.`)
    else if (!holdsDefinitions(root.value)) problems.warn(root, 'not-a-contract', `${NEITHER}, so it is left out.`)
    return false
  })
}
