import { existsSync, readdirSync, readFileSync } from 'node:fs'

const folder = new URL('../../../shared/corpus/compat/', import.meta.url)

/** Labelled pairs of real schemas, kept beside the checkout. Empty where they are absent. */
export function corpusPairs() {
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith('.jsonl')) : []
  const lines = files.sort().flatMap((file) => readFileSync(new URL(file, folder), 'utf8').trim().split('\n'))
  return lines.map((line) => JSON.parse(line))
}
