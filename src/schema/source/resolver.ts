import { dirname, join, resolve } from 'node:path'
import { closest } from '../../contract/closest.js'
import { splitPointer } from '../../contract/json.js'
import { LIMITS } from '../limits.js'
import type { Problems } from '../problems.js'
import { forEachMapping, type Node } from './node.js'
import { absoluteUri, type Descent, decode, descend, idOf, isUri, scopesOf, split } from './references.js'
import type { Severity, Sources } from './sources.js'

interface Failure {
  readonly rule: string
  readonly message: () => string
}

/** Follows `$ref`s through local files. It has no way to reach the network. */
export class Resolver {
  readonly #sources: Sources
  readonly #problems: Problems
  readonly #urlMap: [prefix: string, target: string][]
  readonly #neighbours: () => readonly Node[]
  readonly #isFile = new Map<string, boolean>()
  readonly #labels = new Map<Node, Map<string, Node>>()
  readonly #targets = new Map<unknown, Node>()
  /** The `$ref`s that the pointer being followed is passing through. */
  readonly #passing = new Set<unknown>()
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
    const holder = written.key === '$ref' ? written.parent?.value : written
    const found = this.#targets.get(holder) ?? this.#find(written, severity)
    if (found && 'rule' in found) return this.#report(severity, written, found)
    if (found) this.#targets.set(holder, found)
    return found
  }

  /** `node` and each node that its chain of `$ref`s passes through, up to the end or a fault. */
  chain(node: Node, severity: Severity = 'error'): Node[] {
    const chain = [node]
    for (let written = node.at('$ref'); written; ) {
      const next = this.target(written, severity)
      if (!next) break
      const loops = chain.some((passed) => passed.value === next.value)
      if (loops || chain.length > LIMITS.referenceDepth) {
        this.#report(severity, written, loops ? LOOPS : TOO_LONG)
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

  #report(severity: Severity, at: Node, { rule, message }: Failure): undefined {
    if (severity !== 'quiet' && this.#problems.hasRoom(severity)) this.#problems.add(severity, at, rule, message())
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
      message: () =>
        `$ref "${reference}" is a URL, and eventseal never fetches one.\nSave a local copy and map the URL to it: --map ${address}=<file>`,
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
    const message = (): string => {
      const keys = Object.keys(Object(last.value)).filter((key) => Math.abs(key.length - missing.length) < 3)
      const meant = closest(missing, keys.slice(0, MAX_GUESSES))
      const hint = meant === undefined ? '' : ` Did you mean "${meant}"?`
      return `$ref "${reference}" points at nothing: "${missing}" is not there.${hint}`
    }
    return { rule: 'dangling-ref', message }
  }

  /** Goes through a `$ref` on the way, as `#/channels/a/messages/b` must when the channel is in another file. */
  #descend(from: Node, path: readonly string[]): Descent {
    const descent = descend(from, path)
    const written = descent.last.at('$ref')
    if (
      descent.found ||
      !written ||
      this.#passing.size > LIMITS.referenceDepth ||
      this.#passing.has(descent.last.value)
    )
      return descent
    this.#passing.add(descent.last.value)
    const next = this.target(written, 'quiet')
    const further = next ? this.#descend(next, descent.rest) : descent
    this.#passing.delete(descent.last.value)
    return further
  }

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

const MAX_GUESSES = 300

const LOOPS: Failure = { rule: 'circular-ref', message: () => 'This $ref leads back to itself.' }
const TOO_LONG: Failure = {
  rule: 'limit-exceeded',
  message: () => `This chain of $refs is past the limit of ${LIMITS.referenceDepth}. Refer to its end directly.`,
}

function dangling(message: string): Failure {
  return { rule: 'dangling-ref', message: () => message }
}
