import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { OrderPaid } from '../../generated/index.js'
import { ContractViolationError } from '../../src/contract/errors.js'
import { LIMITS } from '../../src/schema/limits.js'
import { codeOf, importCode, ROOT } from '../codegen/support.js'

const page = (name: string) => readFileSync(join(ROOT, 'docs', name), 'utf8')

test.for(['yaml', 'json'])('the %s contract in the docs describes OrderCreated', async (language) => {
  const [, block] = new RegExp(`\`\`\`${language}\n([^\`]*)`).exec(page('contracts.md'))
  const { OrderCreated } = await importCode(codeOf({ [`orders.${language}`]: block }))
  expect(OrderCreated).toMatchObject({ type: 'OrderCreated', topic: 'orders', key: '/orderId' })
  expect([1, -1].map((total) => OrderCreated.is({ orderId: 'o-1', total }))).toEqual([true, false])
})

test('the docs state the limits that hold', () => {
  const limits = page('contracts.md').split('## Limits')[1]
  for (const limit of Object.values({ ...LIMITS, fileBytes: `${LIMITS.fileBytes / 2 ** 20} MiB` })) {
    expect(limits).toContain(`| ${limit.toLocaleString('en')} `)
  }
})

test('the docs show a real refusal', () => {
  const violation = OrderPaid.payload.checkWrite({
    orderId: 'o',
    paymentId: 'p',
    paid: { amount: 0.5, currency: 'EUR' },
  })
  expect(page('generated-code.md')).toContain(`\n${new ContractViolationError('', 'OrderPaid', violation).message}\n`)
})
