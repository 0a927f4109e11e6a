import { load } from 'js-yaml'
import { describe, expect, test } from 'vitest'
import { asyncapi, blocksOf, compare, docsPage, orders, project } from './support.js'

const sections = docsPage('rules')
  .split(/^### /m)
  .slice(1)
  .map((text) => {
    const [, rule, severity] = /^`([\w-]+)`(?: \((\w+)\))?/.exec(text)
    return { rule, severity, documents: blocksOf(text, 'yaml').map((block) => documentOf(load(block))) }
  })

function documentOf(example) {
  if (example.channels) return { ...asyncapi({}), ...example }
  return example.type ? orders(example) : asyncapi(example)
}

describe.each(sections.filter(({ severity }) => !severity))(
  '$rule',
  ({ rule, documents: [published, rejected, safe] }) => {
    test('rejects its example', async () => {
      const { code, errors } = await compare(published, rejected)
      expect(errors.map((error) => error.rule)).toContain(rule)
      expect(code).toBe(1)
    })

    test('passes its safe alternative', async () => {
      expect(await compare(published, safe)).toMatchObject({ code: 0, errors: [] })
    })
  },
)

test.each(sections.filter(({ severity }) => severity))(
  'lint reports $rule, and not its clean form',
  async (section) => {
    const { rule, severity, documents } = section
    const { json } = project()
    const reported = await json('lint', { 'schemas/orders.json': documents[0] })
    expect(reported.findings).toContainEqual(expect.objectContaining({ rule, severity, file: 'schemas/orders.json' }))
    expect(reported.code).toBe(severity === 'error' ? 1 : 0)
    const clean = await json('lint', { 'schemas/orders.json': documents[1] })
    expect(clean.findings.filter((finding) => finding.rule === rule)).toEqual([])
    expect(clean.code).toBe(0)
  },
)
