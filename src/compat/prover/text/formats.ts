import { FORMATS } from '../../../contract/ajv.js'
import type { Term, Terms } from '../logic/terms.js'
import type { Estimate } from './expression.js'
import { automataOf, ESTIMATES_OF_ANYTHING } from './language.js'

const MONTH_DAY = '(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)'
const FOURTH = '(?:0[48]|[2468][048]|[13579][26])'
const DATE = `(?:\\d{4}-${MONTH_DAY}|(?:\\d\\d${FOURTH}|(?:00|${FOURTH})00)-02-29)`
const HOUR = '(?:[01]\\d|2[0-3])'
const ZONE = `(?:[zZ]|[+-]${HOUR}(?::?[0-5]\\d)?)`

/** Whether a leap second is allowed depends on arithmetic with the zone, so these two differ on that. */
function times(prefix: string, zone: string): Record<Estimate, RegExp> {
  return {
    upper: new RegExp(`^${prefix}\\d\\d:\\d\\d:(?:[0-5]\\d|60)(?:\\.\\d+)?${zone}$`, 'u'),
    lower: new RegExp(`^${prefix}${HOUR}:[0-5]\\d:(?:(?!59)[0-5]\\d(?:\\.\\d+)?|59(?:\\.\\d{1,9})?)${zone}$`, 'u'),
  }
}

function exactly(regex: RegExp): Record<Estimate, RegExp> {
  return { upper: regex, lower: regex }
}

/** Regular expressions for the formats that the validator checks with a function. */
const SPELT_OUT: Record<string, () => Record<Estimate, RegExp>> = {
  date: () => exactly(new RegExp(`^${DATE}$`, 'u')),
  time: () => times('', ZONE),
  'iso-time': () => times('', `${ZONE}?`),
  'date-time': () => times(`${DATE}[tT\\s]`, ZONE),
  'iso-date-time': () => times(`${DATE}[tT\\s]`, `${ZONE}?`),
  uri: () =>
    exactly(new RegExp(`^(?=[a-z][a-z0-9+.-]*:[^?#])(?![^]*")${(FORMATS['uri-reference'] as RegExp).source}`, 'i')),
  byte: () => exactly(/^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}[A-Za-z\d+/=]=)?$/mu),
  regex: () => ({ upper: ESTIMATES_OF_ANYTHING.upper, lower: /^[\w .]*$/u }),
}

export const FORMAT_EXAMPLES: Readonly<Record<string, readonly string[]>> = {
  date: ['2024-01-15'],
  time: ['09:30:00Z'],
  'iso-time': ['09:30:00Z', '09:30:00'],
  'date-time': ['2024-01-15T09:30:00Z', '2016-12-31T23:59:60Z'],
  'iso-date-time': ['2024-01-15T09:30:00Z', '2024-01-15T09:30:00'],
  duration: ['P1D'],
  uri: ['https://example.com/a'],
  'uri-reference': ['https://example.com/a', '/a'],
  'uri-template': ['https://example.com/{id}'],
  email: ['ada@example.com'],
  hostname: ['example.com'],
  ipv4: ['192.0.2.1'],
  ipv6: ['2001:db8::1'],
  regex: ['a', '^a+$'],
  uuid: ['3f2b8c1e-7a4d-4e9b-8c5f-1d2e3f4a5b6c'],
  'json-pointer': ['/a'],
  'json-pointer-uri-fragment': ['#/a'],
  'relative-json-pointer': ['0/a'],
  byte: ['YQ=='],
}

const INTEGER_RANGES = new Map([
  ['int32', [-(2 ** 31), 2 ** 31 - 1]],
  ['int64', [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER]],
] as [string, [number, number]][])

/** The format that a format lies within. Saying so spares the automata the proof. */
const WIDER = new Map([
  ['time', 'iso-time'],
  ['date-time', 'iso-date-time'],
  ['uri', 'uri-reference'],
])

/** The values that the run-time validator accepts for a format. */
export function formatTerm(terms: Terms, written: string): Term {
  const format = written === 'url' ? 'uri' : written
  const range = INTEGER_RANGES.get(format)
  if (range) {
    return terms.and([
      terms.multiple(1),
      terms.bound('number', 'min', range[0]),
      terms.bound('number', 'max', range[1]),
    ])
  }
  if (!Object.hasOwn(FORMAT_EXAMPLES, format)) return terms.all

  const definition = FORMATS[format as keyof typeof FORMATS]
  const check = (typeof definition === 'object' && 'validate' in definition ? definition.validate : definition) as
    | RegExp
    | ((text: string) => boolean)
  const regexes = SPELT_OUT[format]?.() ?? exactly(check as RegExp)
  const name = `the format ${format}`
  const own = terms.matches({
    name,
    examples: FORMAT_EXAMPLES[format] ?? [],
    test: (text) => (check instanceof RegExp ? check.test(text) : check(text)),
    automaton: automataOf(regexes, terms.budget),
    doubt: () => (regexes.upper === regexes.lower ? undefined : `${name} is not exactly an automaton`),
  })
  const wider = WIDER.get(format)
  if (wider) return terms.and([own, formatTerm(terms, wider)])
  return format === 'hostname' ? terms.and([own, terms.bound('string', 'max', 254)]) : own
}
