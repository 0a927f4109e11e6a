import type { LoadOptions } from './model.js'
import type { Problems } from './problems.js'
import type { Node } from './source/node.js'
import { Resolver } from './source/resolver.js'
import { DATA_FILE, type Sources } from './source/sources.js'
import { SyntaxFault } from './source/syntax.js'

/** What every part of one load shares. */
export class Reading {
  readonly problems: Problems
  readonly resolver: Resolver
  readonly options: LoadOptions
  readonly #sources: Sources

  constructor(sources: Sources, problems: Problems, options: LoadOptions, neighbours: () => readonly Node[]) {
    this.problems = problems
    this.resolver = new Resolver(sources, problems, options.urlMap ?? {}, neighbours)
    this.options = options
    this.#sources = sources
  }

  /** A description: text, or a `$ref` to text or to a Markdown file. */
  prose(node: Node | undefined): string | undefined {
    const written = node?.at('$ref')
    if (!written) return node?.text
    const file = this.resolver.fileOf(written)
    if (!file || !/\.(md|markdown)$/i.test(file)) {
      // Any file at all is valid YAML for one long text, and a description must not copy a secret into the output.
      const target = this.resolver.follow(node, 'quiet')
      return target && DATA_FILE.test(target.source.file) ? target.text : undefined
    }
    try {
      return this.#sources.text(file).replace(/\r\n?/g, '\n')
    } catch (error) {
      if (!(error instanceof SyntaxFault)) throw error
      return this.problems.warn(written, error.rule, `${file}: ${error.message}`)
    }
  }
}
