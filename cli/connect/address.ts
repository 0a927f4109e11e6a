import { existsSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { EventsealError } from '../../src/contract/errors.js'
import type { Context } from '../context.js'

/** An address may hold a password, so no message repeats it. */
export function badAddress(part: string, problem: string): EventsealError {
  return new EventsealError('USAGE', `--${part} ${problem}.`)
}

export function schemeOf(address: string): string | undefined {
  return /^([a-z][a-z\d+]+):\/\//i.exec(address)?.[1]?.toLowerCase()
}

export function isModule(address: string): boolean {
  return schemeOf(address) === undefined && /\.[cm]?[jt]s$/.test(address)
}

/** A mistyped path must not look like an empty, healthy database. */
export function fileOf(part: string, address: string, context: Context, create: boolean): string {
  if (/[@=]/.test(address) && !existsSync(context.resolve(address)))
    throw badAddress(part, 'is neither a file nor a URL')
  const file = context.resolve(address)
  if (/^[\w.-]+:\d+(?:[,/]|$)/.test(address) && !existsSync(file)) {
    throw badAddress(part, `needs a scheme before its host, such as ${part === 'store' ? 'postgres' : 'kafka'}://`)
  }
  if (!create && !existsSync(file)) throw badAddress(part, `names ${context.display(file)}, which does not exist`)
  return file
}

export async function exportOf(part: string, address: string, context: Context): Promise<Record<string, unknown>> {
  const module = await import(pathToFileURL(fileOf(part, address, context, false)).href)
  if (typeof module[part]?.close !== 'function')
    throw badAddress(part, `names a module that does not export \`${part}\``)
  return module
}
