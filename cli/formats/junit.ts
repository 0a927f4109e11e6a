import { escapeMarkup } from '../../src/catalog/html.js'
import type { Finding } from '../../src/schema/model.js'
import { printable } from '../terminal.js'
import { type Formatter, linesOf, placeText } from './report.js'

/** One test case for each finding; an error is a failure. A run with no findings is one passing case. */
export const junit: Formatter = ({ findings, summary }) => {
  const cases = findings.map(testCase)
  if (cases.length === 0) cases.push(`    <testcase classname="eventseal" name="${xml(summary)}"/>`)
  const counts = `tests="${cases.length}" failures="${findings.filter(({ severity }) => severity === 'error').length}"`
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="eventseal" ${counts}>`,
    `  <testsuite name="eventseal" ${counts}>`,
    ...cases,
    '  </testsuite>',
    '</testsuites>\n',
  ].join('\n')
}

function testCase(finding: Finding): string {
  const lines = linesOf(finding)
  const body = [placeText(finding), ...lines].filter(Boolean).map(xml).join('\n')
  // CI systems fold cases of one class and name into one, so the name is the whole headline.
  const name = xml(`${finding.rule}: ${lines[0]}`)
  return [
    `    <testcase classname="${xml(finding.event ?? 'eventseal')}" name="${name}" file="${xml(finding.file)}" line="${finding.line}">`,
    finding.severity === 'error'
      ? `      <failure type="${xml(finding.rule)}" message="${xml(lines[0])}">${body}</failure>`
      : `      <system-out>${body}</system-out>`,
    '    </testcase>',
  ].join('\n')
}

function xml(text: string): string {
  return escapeMarkup(printable(text))
}
