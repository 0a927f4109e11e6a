import { load } from 'js-yaml'
import { expect, test } from 'vitest'
import { eventseal, writeTree } from '../support/cli.js'
import { blocksOf, docsPage, integer, object, project } from './support.js'

const FILE = 'schemas/order-created.yaml'

test('the first example of evolving events prints what the page shows', async () => {
  const page = docsPage('evolving-events')
  const [before, after] = blocksOf(page, 'yaml')
  const { cwd, publish, run, check } = project()
  await publish({ [FILE]: before })
  writeTree(cwd, { [FILE]: after })
  expect(await eventseal(cwd, 'check')).toEqual({ code: 1, stdout: blocksOf(page, 'text')[0], stderr: '' })
  await run('accept --event OrderCreated --pointer /total --reason Unread')
  expect((await check()).code).toBe(0)
})

test('the JSON report is what the page shows', async () => {
  const limited = (maximum) => object({ quantity: { ...integer, maximum } }, { title: 'OrderCreated' })
  const { cwd } = project({ 'old.json': limited(5), 'new.json': limited(9) })
  const { stdout } = await eventseal(cwd, 'check new.json --against old.json --format json')
  expect(stdout).toBe(blocksOf(docsPage('gate-in-ci'), 'json')[0])
})

test('each CI job passes a published contract, and fails an unpublished change', async () => {
  const [github, gitlab] = blocksOf(docsPage('gate-in-ci'), 'yaml').map((block) => load(block))
  const [published, changed] = [object({ a: integer }), object({ a: integer, b: integer })]
  for (const script of [github.jobs.gate.steps.map((step) => step.run), gitlab['event-contracts'].script]) {
    const commands = script.flatMap((line) => /eventseal ([^>]*)/.exec(line ?? '')?.[1] ?? [])
    const { cwd, publish, run } = project()
    const worst = async () =>
      Math.max(...(await Promise.all(commands.map((args) => eventseal(cwd, args)))).map(({ code }) => code))
    await publish({ [FILE]: published })
    await run('generate --out generated')
    expect(await worst()).toBe(0)
    await run('generate --out generated', { [FILE]: changed })
    expect(await worst()).toBe(1)
  }
})
