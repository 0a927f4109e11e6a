import { join, relative } from 'node:path'
import { defineShape } from '../../src/contract/shape.js'
import { ContractError } from '../../src/schema/contract-error.js'
import { loadContracts } from '../../src/schema/load.js'
import type { Finding, LoadOptions } from '../../src/schema/model.js'
import { type Tree, tempFolder } from '../support/cli.js'

/** An AsyncAPI 3 document with its messages on the channel `orders`. */
export function documentOf(messages: Record<string, unknown>, rest = {}) {
  return { asyncapi: '3.0.0', info: { title: 'Orders', version: '1' }, channels: { orders: { messages } }, ...rest }
}

export function eventsOf(tree: Tree, options?: LoadOptions) {
  return loadContracts(tempFolder(tree), options).contracts.flatMap((contract) => contract.events)
}

/** The validators for one payload schema, written in a document with these shared schemas. */
export function shapeOf(payload: unknown, schemas = {}) {
  const [event] = eventsOf({ 'api.json': documentOf({ Thing: { payload } }, { components: { schemas } }) })
  return defineShape(() => event.payload.schema)
}

function shown(folder: string, findings: readonly Finding[]) {
  return findings.map(
    ({ file, line, column, rule, message }) =>
      `${relative(folder, file)}:${line}:${column} ${rule} ${message.replaceAll(`${folder}/`, '')}`,
  )
}

/** Each error as `file:line:column rule message`; none if the contract loads. */
export function errorsOf(tree: Tree, options?: LoadOptions, entry = '.') {
  const folder = tempFolder(tree)
  try {
    loadContracts(join(folder, entry), options)
    return []
  } catch (error) {
    if (error instanceof ContractError) return shown(folder, error.findings)
    throw error
  }
}

export function warningsOf(tree: Tree, options?: LoadOptions) {
  const folder = tempFolder(tree)
  return shown(folder, loadContracts(folder, options).warnings)
}
