import { existsSync, readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { chromium } from 'playwright-core'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { codeFor, typeErrors } from '../codegen/support.js'
import { asyncapi, integer, object, orders, project, string } from '../gate/support.js'
import { eventseal } from '../support/cli.js'

const SCHEMAS = fileURLToPath(new URL('../../schemas', import.meta.url))
const executablePath = (process.env.PATH ?? '')
  .split(delimiter)
  .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
  .find(existsSync)
const isSkipped = !executablePath && !process.env.CI
if (isSkipped) console.warn('SKIPPED: the catalog’s browser tests need chromium on the PATH.')

test('the same contract gives the same bytes, and a page of the user’s own is left alone', async () => {
  const { cwd, run } = project({ 'schemas/a.json': orders(object({ id: string })), 'mine/index.html': '<p>Mine' })
  for (const out of ['one', 'two', 'two']) await run(`docs --out ${out}`)
  const read = (out) => readFileSync(join(cwd, out, 'index.html'), 'utf8')
  expect(read('one')).toBe(read('two'))
  await run('docs --out one', { 'schemas/a.json': orders(object({ other: string })) })
  expect(read('one')).toContain('other')
  expect([(await eventseal(cwd, 'docs --out mine')).code, read('mine')]).toEqual([2, '<p>Mine'])
})

describe.skipIf(isSkipped)('in Chromium, from disk', () => {
  let browser
  beforeAll(async () => {
    expect(executablePath, 'chromium on the PATH').toBeDefined()
    browser = await chromium.launch({ executablePath })
  })
  afterAll(() => browser?.close())

  async function open(folder, contract = 'schemas', options = {}) {
    await folder.run(`docs ${contract} --out site`)
    const context = await browser.newContext({ offline: true, ...options })
    onTestFinished(() => context.close())
    const page = await context.newPage()
    const url = pathToFileURL(join(folder.cwd, 'site/index.html')).href
    const faults = []
    page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()))
    page.on('console', (message) => faults.push(message.text()))
    page.on('pageerror', (error) => faults.push(error.message))
    await page.goto(url)
    return { page, faults, shown: () => page.locator('article:visible').innerText() }
  }

  test('search finds an event by a nested field, and its page has its topic, key, fields and example', async () => {
    const { page, faults, shown } = await open(project(), SCHEMAS)
    await page.keyboard.press('/')
    await page.keyboard.type('unitprice')
    expect(await page.locator('nav li:visible').allInnerTexts()).toEqual(['OrderCreated'])
    await page.keyboard.press('Enter')
    await expect.poll(() => page.title()).toBe('OrderCreated · Event catalog')
    expect(await shown()).toMatch(/Topic\norders\s+Key\n\/orderId.*unitPrice required\s+Money.*"orderId": "o-1042"/s)
    await page.goBack()
    expect(await shown()).toContain('Who produces and consumes what')
    expect(faults).toEqual([])
  })

  test('the picture shows who produces and who consumes, and history shows each version', async () => {
    const party = (title, action, properties) =>
      orders(object(properties), { title, operations: { act: { action, channel: { $ref: '#/channels/main' } } } })
    const folder = project({ 'schemas/billing.json': party('Billing', 'receive', { id: string }) })
    await folder.publish({ 'schemas/shop.json': party('Shop', 'send', { id: string }) })
    await folder.publish({ 'schemas/shop.json': party('Shop', 'send', { id: string, total: integer }) })
    const { page, shown } = await open(folder, 'schemas', { javaScriptEnabled: false })
    expect(await page.locator('.arrow title').allTextContents()).toEqual([
      'Shop produces to orders',
      'Billing consumes from orders',
    ])
    await page.locator('nav section', { hasText: 'Shop' }).getByRole('link').click()
    expect(await shown()).toMatch(
      /Produced by\nShop\nConsumed by\nBilling.*version 2\s+\/total was added\.\s+version 1/s,
    )
  })

  test('every snippet compiles against the generated code', async () => {
    const { page } = await open(project(), SCHEMAS)
    const surroundings = "\ndeclare const service: import('eventseal').Service<unknown>\n"
    const snippets = await page.locator('.snippet').allTextContents()
    expect(snippets.length).toBeGreaterThan(10)
    const files = Object.fromEntries(snippets.map((text, at) => [`snippet-${at}.ts`, text + surroundings]))
    expect(typeErrors({ ...files, 'generated/index.ts': codeFor(SCHEMAS) })).toEqual([])
  })

  test('text from a contract stays text', async () => {
    const text = '"></script></title></svg><img src=x onerror=alert(1)><b>&amp;'
    const payload = object(
      { [text]: { enum: [text], description: `\`${text}\` [a](javascript:alert(1))` } },
      { required: [text] },
    )
    const operations = { act: { action: 'send', channel: { $ref: '#/channels/main' } } }
    const document = asyncapi({ OrderCreated: { payload, summary: text } }, { title: text, topic: text, operations })
    const { page, faults, shown } = await open(project({ 'schemas/a.json': document }))
    await page.locator('nav li a').click()
    expect(await shown()).toContain(text)
    expect(await page.locator('img, b, a:not([href^="#"])').count()).toBe(0)
    expect(faults).toEqual([])
  })

  test('a recursive schema is shown once, and each alternative of a union', async () => {
    const node = { $ref: '#/components/schemas/Node' }
    const Node = object({ children: { type: 'array', items: node }, leaf: { oneOf: [object({ a: string }), integer] } })
    const { page } = await open(project({ 'schemas/a.json': orders(node, { components: { schemas: { Node } } }) }))
    expect(await page.locator('tbody th').allTextContents()).toEqual([
      'children',
      'leaf',
      'alternative 1',
      'a',
      'alternative 2',
    ])
    expect(await page.locator('.type').first().textContent()).toBe('Node[]')
  })

  test('no page is wider than a phone, and the colours follow the system', async () => {
    const { page } = await open(project(), SCHEMAS, { viewport: { width: 360, height: 700 }, colorScheme: 'dark' })
    for (const id of await page.locator('article').evaluateAll((all) => all.map((article) => article.id))) {
      await page.evaluate((fragment) => location.assign(`#${fragment}`), id)
      expect(await page.evaluate(() => document.documentElement.scrollWidth), id).toBeLessThanOrEqual(360)
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor)
    const dark = await background()
    await page.emulateMedia({ colorScheme: 'light' })
    expect([dark, await background()]).toEqual([expect.stringMatching(/^rgb\(\d\d, /), 'rgb(255, 255, 255)'])
  })
})
