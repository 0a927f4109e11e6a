import type { Formatter } from './report.js'

export const json: Formatter = ({ ok, findings }) => {
  const listed = findings.map(({ rule, severity, event, pointer, file, line, message, witness }) => {
    return { rule, severity, event, pointer, file, line, message, witness }
  })
  return `${JSON.stringify({ ok, findings: listed }, null, 2)}\n`
}
