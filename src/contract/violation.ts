import type { ErrorObject } from 'ajv'
import { compileSchema } from './ajv.js'
import type { Validator } from './ajv-corrections.js'
import { closest } from './closest.js'
import { counted } from './counted.js'
import type { Violation } from './errors.js'
import { isObject, type JsonSchema, joinPointer, type SchemaObject } from './json.js'

/** Why a value does not fit a schema, if it does not. It quotes the schema, but never the value. */
export type Check = (value: unknown) => Violation | undefined

export function compileCheck(schema: JsonSchema): Check {
  const validate = compileSchema(schema)
  const explainer = new Explainer(isObject(schema) ? schema.$defs : undefined)
  return (value) => {
    try {
      return validate(value) ? undefined : explainer.explain(validate)
    } catch (error) {
      if (error instanceof RangeError) return { pointer: '', problem: 'is nested too deeply to be checked' }
      throw error
    }
  }
}

/** Past this many unions inside one another, the message speaks of the union as a whole. */
const MAX_UNION_DEPTH = 16

class Explainer {
  readonly #definitions: unknown
  readonly #compiled = { first: new Map<JsonSchema, Validator>(), all: new Map<JsonSchema, Validator>() }

  constructor(definitions: unknown) {
    this.#definitions = definitions
  }

  /** The last error is the decisive one. Those before it are from the branches that it tried. */
  explain(failed: Validator, depth = 0): Violation {
    const error = failed.errors?.at(-1) as ErrorObject
    const isUnion = error.keyword === 'anyOf' || (error.keyword === 'oneOf' && !error.params.passingSchemas)
    const { pointer, problem } = isUnion && depth < MAX_UNION_DEPTH ? this.#union(error, depth) : describe(error)
    return { pointer: error.instancePath + pointer, problem }
  }

  /** Speaks of the branch that the value was meant for: the closest among those whose type and tag it has. */
  #union(error: ErrorObject, depth: number): Violation {
    const attempts = (error.schema as JsonSchema[]).map((branch) => {
      const errors = this.#run('all', branch, error.data).errors ?? []
      const mismatch = errors.find((e) => e.instancePath === '' && isChoice(e)) ?? errors.find(isTagMismatch)
      return { branch, errors, mismatch }
    })
    const meant = attempts.filter(({ mismatch }) => !mismatch)
    const tags = attempts.flatMap(({ mismatch }) => (mismatch?.instancePath ? [mismatch] : []))
    const mismatches = tags.length > 0 ? tags : attempts.flatMap(({ mismatch }) => mismatch ?? [])
    const pointer = mismatches[0]?.instancePath ?? ''
    if (meant.length === 0) {
      const choices = mismatches.filter((e) => e.instancePath === pointer).flatMap(choicesOf)
      return { pointer, problem: `must be ${either(choices)}` }
    }
    const best = meant.reduce((a, b) => (b.errors.length < a.errors.length ? b : a))
    return this.explain(this.#run('first', best.branch, error.data), depth + 1)
  }

  #run(errors: 'first' | 'all', branch: JsonSchema, value: unknown): Validator {
    let validate = this.#compiled[errors].get(branch)
    if (!validate) {
      const schema = isObject(branch) && this.#definitions ? { ...branch, $defs: this.#definitions } : branch
      validate = compileSchema(schema, { allErrors: errors === 'all' })
      this.#compiled[errors].set(branch, validate)
    }
    validate(value)
    return validate
  }
}

/** An error from inside a further union says nothing certain of this branch. */
function isChoice(error: ErrorObject): boolean {
  return /^(type|const|enum)$/.test(error.keyword) && !/\/(anyOf|oneOf)\/\d/.test(error.schemaPath)
}

function isTagMismatch(error: ErrorObject): boolean {
  return (
    isChoice(error) &&
    error.instancePath.lastIndexOf('/') === 0 &&
    error.keyword !== 'type' &&
    choicesOf(error).length <= 2
  )
}

function choicesOf({ keyword, schema }: ErrorObject): string[] {
  if (keyword === 'type') return [schema as string].flat().map((type) => TYPES[type] ?? type)
  return (keyword === 'enum' ? (schema as unknown[]) : [schema]).map((value) => JSON.stringify(value))
}

const TYPES: Record<string, string> = {
  string: 'a string',
  number: 'a number',
  integer: 'an integer',
  boolean: 'true or false',
  object: 'an object',
  array: 'an array',
}
const MAX_CHOICES = 12

function either(choices: readonly string[]): string {
  const distinct = [...new Set(choices)]
  if (distinct.length > MAX_CHOICES) {
    return `one of ${distinct.slice(0, MAX_CHOICES).join(', ')} or ${distinct.length - MAX_CHOICES} more`
  }
  return distinct.length < 2 ? (distinct[0] ?? 'left out') : `${distinct.slice(0, -1).join(', ')} or ${distinct.at(-1)}`
}

const LIMITS: Record<string, (limit: number) => string> = {
  minimum: (limit) => `must be at least ${limit}`,
  maximum: (limit) => `must be at most ${limit}`,
  exclusiveMinimum: (limit) => `must be more than ${limit}`,
  exclusiveMaximum: (limit) => `must be less than ${limit}`,
  multipleOf: (step) => `must be a multiple of ${step}`,
  minLength: (limit) => `must have at least ${counted(limit, 'character')}`,
  maxLength: (limit) => `must have at most ${counted(limit, 'character')}`,
  minItems: (limit) => `must have at least ${counted(limit, 'item')}`,
  maxItems: (limit) => `must have at most ${counted(limit, 'item')}`,
  minProperties: (limit) => `must have at least ${counted(limit, 'field')}`,
  maxProperties: (limit) => `must have at most ${counted(limit, 'field')}`,
}

const OTHERS: Record<string, string> = {
  'false schema': 'is not allowed',
  uniqueItems: 'must not hold the same item twice',
  contains: 'must hold the right number of the items that "contains" describes',
  not: 'must not be what "not" describes',
  anyOf: 'must fit one of its alternatives',
  oneOf: 'must fit exactly one of its alternatives',
}

/** The pointer is relative to the error's own place. */
function describe(error: ErrorObject): Violation {
  const { keyword, params, schema } = error
  const field = (name: string, problem: string): Violation => ({ pointer: joinPointer([name]), problem })
  const whole = (problem: string): Violation => ({ pointer: '', problem })
  switch (keyword) {
    case 'required':
      return field(params.missingProperty, 'is required')
    case 'dependentRequired':
      return field(params.missingProperty, `is required when "${params.property}" is present`)
    case 'additionalProperties':
    case 'unevaluatedProperties': {
      const name = params.additionalProperty ?? params.unevaluatedProperty
      const meant = closest(name, Object.keys((error.parentSchema as SchemaObject).properties ?? {}))
      return field(name, `is not declared in the contract${meant === undefined ? '' : ` (did you mean "${meant}"?)`}`)
    }
    case 'propertyNames':
      return field(params.propertyName, 'is not an allowed field name')
    case 'unevaluatedItems':
      return field(String(params.limit), 'is an item that the contract does not describe')
    case 'items':
      return whole(`must have at most ${counted(params.limit, 'item')}`)
    case 'type':
    case 'const':
    case 'enum':
      return whole(`must be ${either(choicesOf(error))}`)
    case 'pattern':
      return whole(`must match the pattern ${schema}`)
    case 'format':
      return whole(
        schema === 'int64' ? 'must be an integer that JavaScript holds exactly' : `must be in the format ${schema}`,
      )
    default:
      return whole(LIMITS[keyword]?.(schema as number) ?? OTHERS[keyword] ?? `must satisfy "${keyword}"`)
  }
}
