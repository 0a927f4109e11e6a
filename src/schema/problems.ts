import { ContractError } from './contract-error.js'
import { LIMITS } from './limits.js'
import type { Finding, Place } from './model.js'

interface Located {
  place(): Place
}

/** Collects what is wrong with a contract, so that one run reports all of it. */
export class Problems {
  readonly #findings = { error: new Map<string, Finding>(), warning: new Map<string, Finding>() }
  readonly #places = new Set<string>()
  readonly #lenient: boolean
  #tolerant = false

  constructor(lenient: boolean) {
    this.#lenient = lenient
  }

  get errors(): Finding[] {
    return [...this.#findings.error.values()].sort(byPlace)
  }

  get warnings(): Finding[] {
    return [...this.#findings.warning.values()].sort(byPlace)
  }

  /** A fault that would make a type or a validator wrong. */
  error(at: Located, rule: string, message: string): undefined {
    return this.add('error', at, rule, message)
  }

  /** A fault past which nothing more can be read. Gives the error to throw. */
  stop(at: Located, rule: string, message: string): ContractError {
    this.error(at, rule, message)
    return new ContractError(this.errors)
  }

  warn(at: Located, rule: string, message: string): undefined {
    return this.add('warning', at, rule, message)
  }

  /** A keyword that does not apply as written, though it seems meant to. */
  doubt(at: Located, rule: string, message: string, leniently: 'ignored' | 'applied' = 'ignored'): undefined {
    if (this.#lenient || this.#tolerant) return this.warn(at, rule, `${message} It is ${leniently}.`)
    return this.error(at, rule, `${message}\nWith --lenient it is ${leniently}.`)
  }

  /** Reads something that no type or validator depends on, so that its errors are only warnings. */
  tolerating<Result>(read: () => Result): Result {
    this.#tolerant = true
    try {
      return read()
    } finally {
      this.#tolerant = false
    }
  }

  hasRoom(severity: 'error' | 'warning'): boolean {
    return this.#findings[severity].size < LIMITS.findings
  }

  add(stated: 'error' | 'warning', at: Located, rule: string, message: string): undefined {
    const severity = this.#tolerant ? 'warning' : stated
    const findings = this.#findings[severity]
    if (!this.hasRoom(severity)) return
    const place = at.place()
    const key = `${rule} ${place.file}:${place.line}:${place.column}`
    if (severity === 'warning' && this.#places.has(key)) return
    if (severity === 'error') {
      this.#places.add(key)
      this.#findings.warning.delete(`${key} ${message}`)
    }
    findings.set(`${key} ${message}`, { rule, severity, event: null, pointer: '', ...place, message })
  }
}

export function byPlace(a: Place, b: Place): number {
  if (a.file !== b.file) return a.file < b.file ? -1 : 1
  return a.line - b.line || a.column - b.column
}

/** The start of a file, for a fault of the file as a whole. */
export function startOf(file: string): Located {
  return { place: () => ({ file, line: 1, column: 1 }) }
}
