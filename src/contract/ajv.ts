import { _, Ajv2020, type CodeKeywordDefinition } from 'ajv/dist/2020.js'
import { callRef } from 'ajv/dist/vocabularies/core/ref.js'
import { fullFormats } from 'ajv-formats/dist/formats.js'
import { compileWithUnevaluated, correctArrays, trackEvaluated, type Validator } from './ajv-corrections.js'
import { isObject, type JsonSchema } from './json.js'
import { refTarget } from './schema-parts.js'
import { forEachSubschema } from './subschemas.js'
import { compilePattern, isMultipleOf, valueKey } from './values.js'

/** The formats that are asserted. Any other is the author's own, and constrains nothing. */
export const FORMATS = {
  ...fullFormats,
  // Past 2^53, JSON.parse has already rounded the number, so a handler would get another value than was sent.
  int64: { type: 'number' as const, validate: Number.isSafeInteger },
  // ajv-formats' own `url` refuses private hosts and can take quadratic time.
  url: fullFormats.uri,
}

export interface CompileOptions {
  /** Default true. */
  assertFormats?: boolean
  /** Keeps ajv's departures from the specification, for a witness that any copy of ajv should confirm. */
  plain?: boolean
  /** Lets a keyword take its setting from the value, as `{ $data: pointer }`. Never for a schema of someone else's. */
  $data?: boolean
  /** Goes on after the first error. Default false. */
  allErrors?: boolean
}

/** Compiles self-contained JSON Schema 2020-12. Run-time validators and the gate's witnesses both come through here. */
export function compileSchema(schema: JsonSchema, options: CompileOptions = {}): Validator {
  const hasUnevaluated = usesUnevaluated(schema)
  const isLarge = isObject(schema) && Object.keys(schema.$defs ?? {}).length > MAX_EAGER_DEFINITIONS
  if (!hasUnevaluated && !isLarge) return (options.plain ? sharedAjv(options) : createAjv(options)).compile(schema)
  const ajv = createAjv(options)
  if (hasUnevaluated && options.plain) {
    trackEvaluated(ajv)
    return ajv.compile(schema)
  }
  deferReferences(ajv, schema)
  return hasUnevaluated ? compileWithUnevaluated(ajv, schema) : ajv.compile(schema)
}

function createAjv(options: CompileOptions): Ajv2020 {
  const ajv = new Ajv2020({
    meta: false,
    validateSchema: false,
    strict: false,
    strictNumbers: true,
    ownProperties: true,
    logger: false,
    messages: false,
    verbose: true,
    $data: options.$data ?? false,
    allErrors: options.allErrors ?? false,
    validateFormats: options.assertFormats ?? true,
    formats: FORMATS,
    code: {
      optimize: false,
      regExp: Object.assign((source: string) => compilePattern(source), { code: 'pattern' }),
    },
  })
  // Ajv2020 always turns this on, and it costs every object and array a record.
  ajv.opts.unevaluated = false
  for (const definition of REPLACED) ajv.removeKeyword(definition.keyword as string).addKeyword(definition)
  if (!options.plain) correctArrays(ajv)
  return ajv
}

/** An instance keeps all that it ever compiled, so one is shared only by short-lived validators, and only so many. */
const COMPILES_PER_INSTANCE = 100
const shared = new Map<string, { ajv: Ajv2020; compiles: number }>()

function sharedAjv(options: CompileOptions): Ajv2020 {
  const settings = JSON.stringify(options)
  let entry = shared.get(settings)
  if (!entry || entry.compiles++ > COMPILES_PER_INSTANCE) {
    entry = { ajv: createAjv(options), compiles: 0 }
    shared.set(settings, entry)
  }
  return entry.ajv
}

const MAX_EAGER_DEFINITIONS = 64

/** ajv compiles a `$ref` inside the schema that holds it, which overflows the stack on a large graph of definitions. */
function deferReferences(ajv: Ajv2020, root: JsonSchema): void {
  const slots = new Map<string, { validate: (value: unknown, context: never) => unknown }>()
  ajv.removeKeyword('$ref').addKeyword({
    keyword: '$ref',
    before: 'type',
    code(context) {
      const slot = slots.get(context.schema) ?? {
        validate(value: unknown, where: never): unknown {
          slot.validate = ajv.compile(refTarget(root, context.schema) ?? false)
          return slot.validate(value, where)
        },
      }
      slots.set(context.schema, slot)
      callRef(context, _`${context.gen.scopeValue('wrapper', { ref: slot })}.validate`)
    },
  })
}

function usesUnevaluated(schema: JsonSchema): boolean {
  if (typeof schema === 'boolean') return false
  let found = 'unevaluatedProperties' in schema || 'unevaluatedItems' in schema
  forEachSubschema(schema, (subschema) => {
    found ||= usesUnevaluated(subschema)
  })
  return found
}

// ajv divides in binary, compares array items pairwise, and calls a payload's own `valueOf` field as a function.
const REPLACED: CodeKeywordDefinition[] = [
  keyword('multipleOf', { type: 'number' }, (step: number) => (value: number) => isMultipleOf(value, step)),
  keyword('uniqueItems', { type: 'array' }, (unique: boolean) => (items: unknown[]) => {
    return !unique || new Set(items.map(valueKey)).size === items.length
  }),
  keyword('const', { before: 'not' }, (allowed: unknown) => among([allowed])),
  keyword('enum', { before: 'not' }, among),
]

function keyword<Setting, Value>(
  name: string,
  placement: Pick<CodeKeywordDefinition, 'type' | 'before'>,
  makeTest: (setting: Setting) => (value: Value) => boolean,
): CodeKeywordDefinition {
  return {
    keyword: name,
    ...placement,
    $data: true,
    code(context) {
      const { gen, $data, schema, schemaCode, data } = context
      const made = gen.scopeValue('func', { ref: $data ? makeTest : makeTest(schema) })
      context.fail($data ? _`!${made}(${schemaCode})(${data})` : _`!${made}(${data})`)
    },
  }
}

function among(allowed: unknown[]): (value: unknown) => boolean {
  const isScalar = (value: unknown): boolean => typeof value !== 'object' || value === null
  const scalars = new Set(allowed.filter(isScalar))
  const others = new Set(allowed.filter((value) => !isScalar(value)).map(valueKey))
  return (value) => (isScalar(value) ? scalars.has(value) : others.size > 0 && others.has(valueKey(value)))
}
