import { dirname, join } from 'node:path'
import { messageOf } from '../../contract/errors.js'
import { LIMITS } from '../limits.js'
import type { Files } from '../model.js'
import { type Problems, startOf } from '../problems.js'
import { json } from './json.js'
import { Node, Source } from './node.js'
import { SyntaxFault } from './syntax.js'
import { yaml } from './yaml.js'

export const DATA_FILE = /\.(json|ya?ml)$/i

/** Reads and parses each file once. */
export class Sources {
  readonly files: Files
  readonly #problems: Problems
  readonly #expectsFindings: boolean
  readonly #roots = new Map<string, Node | SyntaxProblem>()
  readonly #read = new Set<string>()

  constructor(files: Files, problems: Problems, expectsFindings = true) {
    this.#expectsFindings = expectsFindings
    this.files = files
    this.#problems = problems
  }

  get read(): string[] {
    return [...this.#read]
  }

  /** The JSON and YAML files in and below a folder, in an order that is the same on every system. */
  below(folder: string, depth = 0): string[] {
    if (depth > LIMITS.folderDepth) {
      const message = `Folders are nested past the limit of ${LIMITS.folderDepth} levels. Does a link point to its own parent?`
      throw this.#problems.stop(startOf(folder), 'limit-exceeded', message)
    }
    return this.files
      .list(folder)
      .filter((name) => !name.startsWith('.') && name !== 'node_modules')
      .sort()
      .flatMap((name) => {
        const path = join(folder, name)
        const kind = this.files.kind(path)
        if (kind === 'folder') return this.below(path, depth + 1)
        return kind === 'file' && DATA_FILE.test(name) ? [path] : []
      })
  }

  /** The readable JSON and YAML files in the same folder as `file`. */
  beside(file: string): Node[] {
    const names = this.files.list(dirname(file)).filter((name) => DATA_FILE.test(name))
    return names.sort().flatMap((name) => this.open(join(dirname(file), name), 'quiet') ?? [])
  }

  /** The value in a file. If it has none that can be read, the fault is reported with `severity`. */
  open(file: string, severity: Severity = 'error'): Node | undefined {
    const root = this.#roots.get(file) ?? this.#parse(file)
    this.#roots.set(file, root)
    if (root instanceof Node) return root
    return severity === 'quiet' ? undefined : this.#problems.add(severity, root.at, root.rule, root.message)
  }

  /** @throws {SyntaxFault} */
  text(file: string): string {
    this.#read.add(file)
    let bytes: Uint8Array
    try {
      bytes = this.files.read(file)
    } catch (error) {
      throw new SyntaxFault('unreadable-file', 0, `The file cannot be read: ${messageOf(error)}`)
    }
    if (bytes.length > LIMITS.fileBytes) {
      const message = `The file is past the size limit of ${LIMITS.fileBytes / 2 ** 20} MiB. Split it, with $ref.`
      throw new SyntaxFault('limit-exceeded', 0, message)
    }
    try {
      return new TextDecoder('utf-8', { fatal: true }).decode(bytes)
    } catch {
      throw new SyntaxFault('invalid-encoding', 0, 'The file is not UTF-8 text. Save it with the UTF-8 encoding.')
    }
  }

  #parse(file: string): Node | SyntaxProblem {
    const syntax = /\.json$/i.test(file) ? json : yaml
    let text = ''
    try {
      text = this.text(file)
      const { value, offsetOf } = syntax(text, this.#expectsFindings)
      if (value === undefined) throw new SyntaxFault('invalid-syntax', 0, 'The file is empty.')
      return new Node(new Source(file, text, offsetOf), value)
    } catch (error) {
      if (!(error instanceof SyntaxFault)) throw error
      return {
        at: { place: () => new Source(file, text).placeAt(error.offset) },
        rule: error.rule,
        message: error.message,
      }
    }
  }
}

/** How a fault met on the way is reported. */
export type Severity = 'error' | 'warning' | 'quiet'

interface SyntaxProblem {
  readonly at: ReturnType<typeof startOf>
  readonly rule: string
  readonly message: string
}
