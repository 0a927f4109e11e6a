import type { Diagnostic } from '@asyncapi/parser'
import { isObject, joinPointer } from '../../contract/json.js'
import { diskFiles } from '../../schema/files.js'
import type { Contract, Finding, LoadOptions } from '../../schema/model.js'
import { Problems } from '../../schema/problems.js'
import type { Node } from '../../schema/source/node.js'
import { Resolver } from '../../schema/source/resolver.js'
import { Sources } from '../../schema/source/sources.js'
import { findingAt } from '../findings.js'

/** Rules about where a `$ref` points, which cannot be judged once other files have been moved into the document. */
const ABOUT_REFERENCES = /unambiguity|from-referred-channel/

/** What the AsyncAPI parser finds wrong with each document. With `lenient`, they are warnings. */
export async function specificationFaults(contracts: readonly Contract[], options: LoadOptions): Promise<Finding[]> {
  const documents = contracts.filter(({ kind }) => kind === 'asyncapi')
  if (documents.length === 0) return []
  const { Parser } = await import('@asyncapi/parser')
  const problems = new Problems(true)
  const sources = new Sources(diskFiles, problems)
  const resolver = new Resolver(sources, problems, options.urlMap ?? {}, () => [])
  const parser = new Parser({ ruleset: { core: true, recommended: false } })
  const findings = new Map<string, Finding>()
  for (const { path } of documents) {
    const root = sources.open(path) as Node
    const { document, imported } = bundle(root, resolver)
    for (const { severity, code, message, path: steps } of withoutEchoes(
      await parser.validate(JSON.stringify(document)),
    )) {
      if (severity !== 0 || (imported.length > 0 && ABOUT_REFERENCES.test(String(code)))) continue
      const [start, rest] = steps[0] === IMPORTED ? [imported[Number(steps[1])] ?? root, steps.slice(2)] : [root, steps]
      const node = rest.reduce<Node>((at, step) => (resolver.follow(at, 'quiet') ?? at).at(String(step)) ?? at, start)
      const text = `Not valid AsyncAPI${node === root ? '' : ` at ${joinPointer(node.path)}`}: ${message.replace(/\.?$/, '.')}`
      const finding = options.lenient
        ? findingAt(node.place(), 'warning', 'invalid-asyncapi', text)
        : findingAt(node.place(), 'error', 'invalid-asyncapi', `${text}\nWith --lenient this is a warning.`)
      findings.set(JSON.stringify(finding), finding)
    }
  }
  return [...findings.values()]
}

const MESSAGE_FIELDS =
  /^(x-.*|name|title|summary|description|messageId|schemaFormat|contentType|payload|headers|correlationId|tags|externalDocs|deprecated|examples|bindings|traits)$/

/** Of a faulty AsyncAPI 2 message, the parser also says that it is no `oneOf` list, and so blames its every field. */
function withoutEchoes(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const echoes = new Set(diagnostics.filter(({ message }) => message.endsWith('must have required property "oneOf"')))
  const messages = new Set([...echoes].map(({ path }) => joinPointer(path)))
  const kept = diagnostics.filter((diagnostic) => {
    const { path, message } = diagnostic
    const isBlamed = messages.has(joinPointer(path.slice(0, -1))) && message.includes('is not expected')
    return !echoes.has(diagnostic) && !(isBlamed && MESSAGE_FIELDS.test(String(path.at(-1))))
  })
  return kept.some(({ severity }) => severity === 0) ? kept : [...diagnostics]
}

const IMPORTED = 'x-eventseal-imported'
const NAMED_BY_AUTHOR =
  /^(channels|operations|messages|parameters|servers|variables|replies|\w+(Traits|Bindings|Ids|Schemes))$/

/**
 * The document as one value whose every `$ref` is local, so that the parser has nothing to fetch. Schemas are left
 * empty: the loader has judged them, in more dialects than the parser knows.
 */
function bundle(root: Node, resolver: Resolver): { document: unknown; imported: Node[] } {
  const imported: Node[] = []
  const isSchema = (node: Node): boolean =>
    (/^(payload|headers)$/.test(node.key) && !NAMED_BY_AUTHOR.test(node.parent?.key ?? '')) ||
    (node.parent?.key === 'schemas' && node.parent.parent?.key === 'components')
  const isInSchema = (node: Node | undefined): boolean =>
    node !== undefined && (isSchema(node) || isInSchema(node.parent))
  const copy = (node: Node): unknown => {
    if (isSchema(node)) return node.key === 'headers' ? { type: 'object' } : {}
    if (Array.isArray(node.value)) return node.children().map(copy)
    if (!isObject(node.value)) return node.value
    if (node.reference === undefined)
      return Object.fromEntries(node.children().map((child) => [child.key, copy(child)]))
    const target = resolver.target(node.at('$ref') as Node, 'quiet')
    if (!target && node.reference.startsWith('#')) return { $ref: node.reference }
    if (!target) return node.key === 'description' ? '' : {}
    if (typeof target.value === 'string') return target.value
    if (isInSchema(target)) return {}
    if (target.source === root.source) return { $ref: `#${joinPointer(target.path)}` }
    const index = imported.findIndex(({ id }) => id === target.id)
    return { $ref: `#/${IMPORTED}/${index < 0 ? imported.push(target) - 1 : index}` }
  }
  const document = copy(root) as Record<string, unknown>
  const copies: unknown[] = []
  for (const node of imported) copies.push(copy(node))
  return { document: { ...document, [IMPORTED]: copies }, imported }
}
