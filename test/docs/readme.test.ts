import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { eventseal, tempFolder, writeTree } from '../support/cli.js'

const readme = readFileSync(new URL('../../README.md', import.meta.url), 'utf8')
const block = (language) => new RegExp(`\`\`\`${language}\\n([\\s\\S]*?)\`\`\``).exec(readme)[1]

test("the README's contract, with the change that it describes, is rejected in the words that it shows", async () => {
  const contract = block('yaml')
  const folder = tempFolder({ 'schemas/orders.yaml': contract })
  expect((await eventseal(folder, 'publish')).code).toBe(0)
  writeTree(folder, {
    'schemas/orders.yaml': contract.replace('reason: { type: string }', 'reason: { type: integer }'),
  })
  expect(await eventseal(folder, 'check')).toMatchObject({ code: 1, stdout: expect.stringContaining(block('text')) })
})
