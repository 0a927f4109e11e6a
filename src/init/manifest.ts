import { EventsealError, messageOf } from '../contract/errors.js'
import { isObject } from '../contract/json.js'

type Section = Record<string, unknown>

const SCRIPTS = {
  start: 'tsx src/main.ts',
  test: 'tsx --test test/*.test.ts',
  generate: 'eventseal generate --out generated',
  check: 'eventseal check',
}
const DEV_DEPENDENCIES = { '@types/node': '^20.19.0', tsx: '^4.20.0', typescript: '^7.0.0' }

/** A project's package.json, to which entries are only ever added. */
export class Manifest {
  readonly #file: string
  readonly #original: string | undefined
  readonly #content: Section

  /** `original` is the file's text, if it exists. */
  constructor(file: string, original: string | undefined, name: string) {
    this.#file = file
    this.#original = original
    try {
      this.#content = original === undefined ? { name, private: true, type: 'module' } : JSON.parse(original)
    } catch (error) {
      throw this.#invalid(messageOf(error))
    }
    if (!isObject(this.#content)) throw this.#invalid('it must hold an object')
  }

  has(dependency: string): boolean {
    const sections = ['dependencies', 'devDependencies', 'optionalDependencies', 'peerDependencies']
    return sections.some((name) => Object.hasOwn(Object(this.#content[name]), dependency))
  }

  /** Adds what the sample project needs, and gives the name of the script that runs it. */
  addProject(eventsealSpec: string): string {
    if (!this.has('eventseal')) this.#section('dependencies').eventseal = eventsealSpec
    for (const [name, range] of Object.entries(DEV_DEPENDENCIES)) {
      if (!this.has(name)) this.#section('devDependencies')[name] = range
    }
    // npm asks before it runs a dependency's install script. SQLite needs its own; the last only reports the install.
    const allowed = this.#section('allowScripts')
    Object.assign(allowed, { 'better-sqlite3': true, esbuild: true, '@scarf/scarf': false, ...allowed })
    const scripts = this.#section('scripts')
    // What `npm init` puts there is no test of the user's.
    if (scripts.test === 'echo "Error: no test specified" && exit 1') scripts.test = SCRIPTS.test
    for (const [name, command] of Object.entries(SCRIPTS)) {
      scripts[name] ??= command
      if (scripts[name] !== command) scripts[`events:${name}`] ??= command
    }
    return scripts.start === SCRIPTS.start ? 'start' : 'events:start'
  }

  /** The text, with the file's own indentation and line ends. */
  toString(): string {
    const indent = /^[ \t]+(?=")/m.exec(this.#original ?? '')?.[0] ?? 2
    const text = `${JSON.stringify(this.#content, null, indent)}\n`
    return this.#original?.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text
  }

  #section(name: string): Section {
    this.#content[name] ??= {}
    const section = this.#content[name]
    if (!isObject(section)) throw this.#invalid(`"${name}" must be an object`)
    return section
  }

  #invalid(problem: string): EventsealError {
    return new EventsealError('INVALID_MANIFEST', `${this.#file}: ${problem}. Nothing was written.`)
  }
}
