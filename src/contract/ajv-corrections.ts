import { _, type Ajv2020, type CodeKeywordDefinition, type ErrorObject, Name } from 'ajv/dist/2020.js'
import { Type } from 'ajv/dist/compile/util.js'
import type { JsonSchema, SchemaObject } from './json.js'
import { Leftovers } from './leftovers.js'

// Where ajv departs from the specification. A property test holds the corrected ajv to the prover's reading.

export interface Validator {
  (value: unknown): boolean
  /** Why the last value was refused. */
  errors?: ErrorObject[] | null | undefined
}

type Code = CodeKeywordDefinition['code']

function rewrite(ajv: Ajv2020, keyword: string, make: (original: Code) => Code): void {
  const definition = ajv.getKeyword(keyword) as CodeKeywordDefinition
  definition.code = make(definition.code)
}

export function correctArrays(ajv: Ajv2020): void {
  // When an array ends before its tuple does, ajv skips the keywords that follow, such as `uniqueItems`.
  rewrite(ajv, 'prefixItems', (original) => (context, ruleType) => {
    context.ok = () => {}
    original(context, ruleType)
  })
  // In a loop, ajv gives an empty array the verdict of the array before it.
  rewrite(ajv, 'contains', (original) => (context, ruleType) => {
    context.setParams({ min: 1 })
    if (context.parentSchema.minContains !== 0) context.pass(_`${context.data}.length > 0`)
    original(context, ruleType)
  })
}

/**
 * ajv's record of what has been evaluated goes wrong beside conditions, unions and `contains`, so it is not used. The
 * instance must be able to compile any subschema of `root` by itself.
 */
export function compileWithUnevaluated(ajv: Ajv2020, root: JsonSchema): Validator {
  const leftovers = new Leftovers(root, (schema, value) => ajv.compile(schema)(value) as boolean)
  const applyTo = (keyword: string, dataPropType: Type, find: (node: SchemaObject, value: never) => unknown[]): void =>
    rewrite(ajv, keyword, () => (context) => {
      const { gen, schema, parentSchema, data } = context
      const left = gen.scopeValue('func', { ref: (value: never) => find(parentSchema, value) })
      const valid = gen.let('valid', true)
      gen.forOf('key', _`${left}(${data})`, (key) => {
        const fits = gen.name('valid')
        if (schema === false) {
          context.error(false, { unevaluatedProperty: key, len: key })
          gen.var(fits, false)
        } else {
          context.subschema({ keyword, dataProp: key, dataPropType }, fits)
        }
        gen.if(_`!${fits}`, () => gen.assign(valid, false).break())
      })
      context.ok(valid)
    })
  applyTo('unevaluatedProperties', Type.Str, (node, value) => leftovers.fields(node, value))
  applyTo('unevaluatedItems', Type.Num, (node, value) => leftovers.items(node, value))

  const validate = ajv.compile(root)
  const validator: Validator = (value) => {
    try {
      return validate(value)
    } finally {
      validator.errors = validate.errors
      leftovers.forget()
    }
  }
  return validator
}

/** Has plain ajv keep its own record of what has been evaluated. */
export function trackEvaluated(ajv: Ajv2020): void {
  ajv.opts.unevaluated = true
  // A failed branch leaves the record undefined, and `patternProperties` then throws.
  rewrite(ajv, 'patternProperties', (original) => (context, ruleType) => {
    const { props } = context.it
    if (props instanceof Name) context.gen.assign(props, _`${props} || {}`)
    original(context, ruleType)
  })
}
