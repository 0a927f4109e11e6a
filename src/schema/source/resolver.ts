import { dirname, join, resolve } from 'node:path'
import { closest } from '../../contract/closest.js'
import { isObject, splitPointer } from '../../contract/json.js'
import type { Problems } from '../problems.js'
import { forEachMapping, type Node } from './node.js'
import type { Severity, Sources } from './sources.js'

interface Failure {
  readonly rule: string
  readonly message: string
}

/** Follows `$ref`s through local files. It has no way to reach the network. */
export class Resolver {
  readonly #sources: Sources
  readonly #problems: Problems
  readonly #urlMap: [prefix: string, target: string][]
  readonly #neighbours: () => readonly Node[]
  readonly #isFile = new Map<string, boolean>()
  readonly #labels = new Map<Node, Map<string, Node>>()
  #byUri: Map<string, Node> | undefined

  /** A `$ref` to the `$id` of one of `neighbours` means that file. */
  constructor(
    sources: Sources,
    problems: Problems,
    urlMap: Readonly<Record<string, string>>,
    neighbours: () => readonly Node[],
  ) {
    this.#sources = sources
    this.#problems = problems
    this.#urlMap = Object.entries(urlMap).sort(([a], [b]) => b.length - a.length)
    this.#neighbours = neighbours
  }

  /** What the reference that `written` holds points at. */
  target(written: Node, severity: Severity = 'error'): Node | undefined {
    const found = this.#find(written, severity)
    if (!found || !('rule' in found)) return found
    return severity === 'quiet' ? undefined : this.#problems.add(severity, written, found.rule, found.message)
  }

  /** `node` and each node that its chain of `$ref`s passes through, up to the end or a fault. */
  chain(node: Node, severity: Severity = 'error'): Node[] {
    const chain = [node]
    for (let written = node.at('$ref'); written; ) {
      const next = this.target(written, severity)
      if (!next) break
      if (chain.some((passed) => passed.value === next.value)) {
        if (severity !== 'quiet')
          this.#problems.add(severity, written, 'circular-ref', 'This $ref leads back to itself.')
        break
      }
      chain.push(next)
      written = next.at('$ref')
    }
    return chain
  }

  /** `node`, or what it stands for if it is a `$ref`. */
  follow(node: Node | undefined, severity: Severity = 'error'): Node | undefined {
    if (!node?.at('$ref')) return node
    const end = this.chain(node, severity).at(-1)
    return end?.at('$ref') ? undefined : end
  }

  /** The local file that a reference names, without opening it. */
  fileOf(written: Node): string | undefined {
    const { address } = split(String(written.value))
    return address === '' ? undefined : this.#localFile(address, written)
  }

  #find(written: Node, severity: Severity): Node | Failure | undefined {
    const reference = written.value
    if (typeof reference !== 'string') {
      return dangling('$ref must be text. In YAML, put it in quotes, since an unquoted # starts a comment.')
    }
    const { address, fragment } = split(reference)
    if (address === '') return this.#within(scopesOf(written), fragment, reference)

    const embedded = this.#labelsOf(written.root).get(absoluteUri(address, written))
    const file = embedded ? undefined : this.#localFile(address, written)
    const root = file ? this.#sources.open(file, severity) : (embedded ?? this.#neighbour(address, written))
    if (root) return this.#within([root], fragment, reference)
    if (file) return undefined
    if (!isUri(address)) {
      const missing = resolve(dirname(written.source.file), decode(address))
      return dangling(`$ref "${reference}" points at a file that does not exist: ${missing}`)
    }
    const mapped = this.#mapped(address)
    if (mapped) return dangling(`$ref "${reference}" is mapped to a file that does not exist: ${mapped}`)
    return {
      rule: 'remote-ref',
      message: `$ref "${reference}" is a URL, and eventseal never fetches one.\nSave a local copy and map the URL to it: --map ${address}=<file>`,
    }
  }

  #within(scopes: readonly Node[], fragment: string, reference: string): Node | Failure {
    const [first] = scopes as [Node]
    if (fragment !== '' && !fragment.startsWith('/')) {
      // `#components/schemas/X`, with its first slash left out, can be read only one way.
      const found =
        this.#labelsOf(first.root).get(`#${fragment}`) ?? descend(first.root, splitPointer(`/${fragment}`)).found
      return found ?? dangling(`$ref "${reference}" names an anchor that ${first.source.file} does not have.`)
    }
    const path = splitPointer(fragment)
    for (const scope of scopes) {
      const { found } = this.#descend(scope, path)
      if (found) return found
    }
    const { last, missing } = this.#descend(first, path)
    const meant = closest(missing, Object.keys(Object(last.value)))
    const hint = meant === undefined ? '' : ` Did you mean "${meant}"?`
    return dangling(`$ref "${reference}" points at nothing: "${missing}" is not there.${hint}`)
  }

  /** Goes through a `$ref` on the way, as `#/channels/a/messages/b` must when the channel is in another file. */
  #descend(from: Node, path: readonly string[], hops = 0): Descent {
    const descent = descend(from, path)
    const written = descent.last.at('$ref')
    if (descent.found || !written || hops > 8 || this.#passing.has(descent.last.value)) return descent
    this.#passing.add(descent.last.value)
    const next = this.target(written, 'quiet')
    const further = next ? this.#descend(next, descent.rest, hops + 1) : descent
    this.#passing.delete(descent.last.value)
    return further
  }

  readonly #passing = new Set<unknown>()

  #localFile(address: string, written: Node): string | undefined {
    const folder = dirname(written.source.file)
    const candidates = isUri(address)
      ? [this.#mapped(address)]
      : [
          resolve(folder, decode(address).replaceAll('\\', '/')),
          resolve(folder, address),
          this.#mapped(absoluteUri(address, written)),
        ]
    return candidates.find((file) => {
      if (file === undefined) return false
      if (!this.#isFile.has(file)) this.#isFile.set(file, this.#sources.files.kind(file) === 'file')
      return this.#isFile.get(file)
    })
  }

  #mapped(url: string): string | undefined {
    const [prefix, target] = this.#urlMap.find(([start]) => url.startsWith(start)) ?? []
    return prefix === undefined || target === undefined
      ? undefined
      : resolve(join(target, decode(url.slice(prefix.length))))
  }

  #neighbour(address: string, written: Node): Node | undefined {
    this.#byUri ??= new Map(this.#neighbours().flatMap((root) => (idOf(root) ? [[absoluteUri('', root), root]] : [])))
    return this.#byUri.get(absoluteUri(address, written))
  }

  /** The schemas of a file that have an `$id` or an anchor. */
  #labelsOf(root: Node): Map<string, Node> {
    let labels = this.#labels.get(root)
    if (labels) return labels
    const found = new Map<string, Node>()
    forEachMapping(root, (node) => {
      const { $anchor, $dynamicAnchor, $id, id } = node.value as Record<string, unknown>
      for (const anchor of [$anchor, $dynamicAnchor]) if (typeof anchor === 'string') found.set(`#${anchor}`, node)
      for (const name of [$id, id]) if (typeof name === 'string' && name.startsWith('#')) found.set(name, node)
      if (node.parent && typeof $id === 'string' && idOf(node)) found.set(absoluteUri('', node), node)
    })
    labels = found
    this.#labels.set(root, labels)
    return labels
  }
}

function dangling(message: string): Failure {
  return { rule: 'dangling-ref', message }
}

function split(reference: string): { address: string; fragment: string } {
  // A file's own name may hold a #, as in `c#/money.json`.
  const hash = /#(?![^#]*\.(?:json|ya?ml)(?:#|$))|^#/i.exec(reference)?.index ?? reference.length
  return { address: reference.slice(0, hash), fragment: decode(reference.slice(hash + 1)) }
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    return text
  }
}

function isUri(address: string): boolean {
  return /^[a-z][a-z0-9+.-]+:|^\/\//i.test(address)
}

/** The `$id` that makes a node the root of a schema of its own. */
function idOf(node: Node): string | undefined {
  if (!isObject(node.value)) return undefined
  const id = node.value.$id ?? (node.parent || 'asyncapi' in node.value ? undefined : node.value.id)
  return typeof id === 'string' && id !== '' && !id.startsWith('#') ? id : undefined
}

/** `address` resolved against the `$id`s around `node`. */
function absoluteUri(address: string, node: Node | undefined): string {
  if (!node) return URL.parse(address, 'local:/')?.href.replace(/#$/, '') ?? address
  const id = idOf(node)
  if (id === undefined) return absoluteUri(address, node.parent)
  const base = absoluteUri(id, node.parent)
  return address === '' ? base : (URL.parse(address, base)?.href ?? address)
}

/** What `#` may mean, best first: the nearest `$id`, the file, then a payload that was pasted in with its definitions. */
function scopesOf(written: Node): Node[] {
  const [identified, pasted]: [Node[], Node[]] = [[], []]
  for (let node = written.parent; node?.parent; node = node.parent) {
    if (idOf(node)) identified.push(node)
    else if (isObject(node.value) && (node.value.definitions || node.value.$defs)) pasted.push(node)
  }
  return [...identified, written.root, ...pasted]
}

interface Descent {
  readonly found: Node | undefined
  readonly last: Node
  readonly missing: string
  readonly rest: readonly string[]
}

function descend(from: Node, path: readonly string[]): Descent {
  let last = from
  for (const [index, key] of path.entries()) {
    const next = last.at(key)
    if (!next) return { found: path.join() === '' ? from : undefined, last, missing: key, rest: path.slice(index) }
    last = next
  }
  return { found: last, last, missing: '', rest: [] }
}
