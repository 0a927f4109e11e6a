import { compileSchema, FORMATS } from '../../../contract/ajv.js'
import type { Json, SchemaObject } from '../../../contract/json.js'

const HARMLESS_STEPS = 1e7
/** A longer enum is compiled, so that it is indexed once, however many items are looked up in it. */
const SHORT_ENUM = 256

/** The keywords that speak of the value alone. */
const OF_VALUES = new Set(
  `type format const enum minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern
  required minProperties maxProperties minItems maxItems uniqueItems`.split(/\s+/),
)

/** There is a fixed number of these, since each takes its keyword's setting as data. */
const validators = new Map<string, (question: { value: Json; setting: unknown }) => boolean>()

/** Whether `judgeKeyword` can take it, for a value with no longer text than this. */
export function judgesAlone(keyword: string, setting: unknown, longestText: number): boolean {
  if (keyword === 'enum') return (setting as Json[]).length <= SHORT_ENUM
  return keyword === 'pattern' ? isQuickPattern(setting as string, longestText) : OF_VALUES.has(keyword)
}

/** ajv's verdict on one keyword, from a validator that serves every schema. */
export function judgeKeyword(keyword: string, setting: unknown, value: Json, assertFormats: boolean): boolean {
  const passes = (name?: string): boolean => {
    let refuses = validators.get(name ?? keyword)
    if (!refuses) {
      const schema: SchemaObject = { [keyword]: name ?? { $data: '1/setting' } }
      refuses = compileSchema({ not: { properties: { value: schema } } }, { plain: true, $data: true })
      validators.set(name ?? keyword, refuses)
    }
    return !refuses({ value, setting })
  }
  if (keyword === 'type') return Array.isArray(setting) ? setting.some(passes) : passes(setting as string)
  if (keyword === 'format') return !assertFormats || !Object.hasOwn(FORMATS, `${setting}`) || passes(setting as string)
  return passes()
}

/** A crude upper bound on a backtracking match: unless a group repeats, each operator multiplies the ways to go on. */
export function isQuickPattern(pattern: string, length: number): boolean {
  if (/\)[*+{]/.test(pattern)) return false
  const count = (operator: RegExp): number => pattern.match(operator)?.length ?? 0
  return (length + 1) ** (count(/[*+,]/g) + 2) * 2 ** count(/[?|]/g) <= HARMLESS_STEPS
}
