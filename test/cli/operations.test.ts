import { existsSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { expect, test } from 'vitest'
import { supervise } from '../faults/supervisor.js'
import { freePort } from '../rig/index.js'
import { eventseal, tempFolder } from '../support/cli.js'
import { freshDatabase, freshWorld, onEachStore } from '../support/runtime.js'
import { effectsIn, publishSteps, Stepped, stepMessage, stepsOn } from '../support/steps.js'

async function setUp(kind) {
  const world = await freshWorld(kind)
  const env = { EVENTSEAL_STORE: world.database.address, EVENTSEAL_BROKER: world.brokerFile }
  const folder = tempFolder()
  const cli = (args) => eventseal(folder, args, { env })
  return { ...world, env, cli, json: async (args) => JSON.parse((await cli(`${args} --json`)).stdout) }
}

onEachStore('an operator', (kind) => {
  test('sees the backlog with no relay running, and sends it with one of its own', async () => {
    const { service, broker, cli, json } = await setUp(kind)
    await broker.topics()
    await publishSteps(service(), 'a1 a2 a3')
    expect((await json('status')).services).toMatchObject([{ name: 'shop', outbox: { backlog: 3 } }])
    expect(await cli('relay --service shop --once')).toMatchObject({ code: 0, stdout: 'Sent 3 events.\n' })
    expect(await stepsOn(broker)).toEqual(['a1', 'a2', 'a3'])
    expect((await cli('status')).stdout).toMatch(/outbox +0 /)
  })

  test('lists, shows, replays and discards parked events, and order is kept', async () => {
    const { service, store, broker, cli, json } = await setUp(kind)
    const effects = await effectsIn(store)
    const shop = service()
    let broken = true
    shop.consumer('billing', { maxAttempts: 1 }).on(Stepped, (event, context) => {
      if (broken) throw new Error('No such account\u001b[2J')
      return effects.record(event, context)
    })
    await broker.send(['a1', 'a2', 'b1', 'b2'].map((step) => stepMessage(step)))
    await shop.start()
    await shop.drain()
    broken = false

    expect((await json('status')).services[0].consumers).toEqual([
      { name: 'shop/billing', lag: 0, retrying: 0, parked: 2, waiting: 2 },
    ])
    const listed = (await cli('parked list')).stdout
    expect(listed).toMatch(/a1 +shop\/billing +Stepped .*No such account/)
    expect(listed).not.toContain('\u001b')
    expect(await json('parked show a1')).toMatchObject([{ value: '{"key":"a","n":1}', headers: { ce_id: 'a1' } }])
    expect(await cli('parked replay')).toMatchObject({ code: 2, stderr: expect.stringContaining('--all') })
    expect(await cli('parked discard nothing')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('No parked event'),
    })
    expect(await json('parked replay --all --owner shop')).toEqual({ count: 0 })
    expect(await cli('parked list --owner shop/biling')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Did you mean shop/billing?'),
    })
    expect(await json('parked discard b1')).toEqual({ count: 1 })
    expect(await json('parked replay --all')).toEqual({ count: 1 })
    await shop.drain()
    expect([await effects.all('a'), await effects.all('b')]).toEqual([['a1', 'a2'], ['b2']])
  })

  test('is told to migrate, and can', async () => {
    const { address, open } = await freshDatabase(kind)
    const cli = (command) => eventseal(tempFolder(), [command, '--store', address])
    if (kind === 'postgres')
      expect(await cli('status')).toMatchObject({ code: 2, stderr: expect.stringContaining('eventseal migrate') })
    expect((await cli('migrate')).code).toBe(0)
    expect(await open().unsent('shop', { limit: 1, maxBytes: 1, skip: [] })).toEqual([])
  })
})

test('the printed migration needs no database, and leaves nothing for migrate to do', async () => {
  const folder = tempFolder()
  const { stdout } = await eventseal(folder, 'migrate --store app.db --print')
  expect(existsSync(join(folder, 'app.db'))).toBe(false)
  const db = new Database(join(folder, 'app.db')).exec(stdout)
  const version = () => db.pragma('schema_version', { simple: true })
  const before = version()
  expect((await eventseal(folder, 'migrate --store app.db')).code).toBe(0)
  expect(version()).toBe(before)
  db.close()
  expect((await eventseal(folder, 'migrate --store postgres:// --print')).stdout).toContain('CREATE TABLE')
})

test('tail decodes and checks each message', async () => {
  const { broker, brokerFile } = await setUp('sqlite')
  const schema = { title: 'Stepped', 'x-topic': 'steps', type: 'object', properties: { n: { type: 'integer' } } }
  const folder = tempFolder({ 'schemas/stepped.json': schema })
  await broker.send([
    stepMessage('a1'),
    { ...stepMessage('a2'), value: '{"n":"two"}' },
    stepMessage('a3', { ce_type: 'Other' }),
  ])
  const args = ['tail', 'steps', '--broker', brokerFile, '--from', 'earliest', '--limit', '3']
  const lines = (await eventseal(folder, [...args, '--json'])).stdout.trim().split('\n')
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { verdict: 'valid', data: { n: 1 }, sequence: 1 },
    { verdict: 'invalid', data: { n: 'two' }, problem: expect.stringContaining('/n') },
    { verdict: 'unchecked', type: 'Other' },
  ])
  expect((await eventseal(tempFolder(), args)).stdout).toContain('unchecked Stepped a#1 {"key":"a","n":1}')
  expect((await eventseal(folder, args.with(1, 'stepz'))).stderr).toContain('Did you mean steps?')
  expect((await eventseal(folder, args.with(1, 'orders'))).stderr).toContain('It has: steps')
})

test('each command that can take long shows progress on a terminal, and none in a pipe', async () => {
  const { env, broker } = await setUp('sqlite')
  await broker.send([stepMessage('a1')])
  const folder = tempFolder({ 'schemas/stepped.json': { title: 'Stepped', type: 'object' } })
  for (const args of [
    'generate --out generated',
    'history',
    'migrate',
    'status',
    'sagas list',
    'relay --service shop --once',
    'tail steps --from earliest --limit 1',
  ]) {
    expect((await eventseal(folder, args, { env, isTTY: true })).stderr, args).toContain('…\r\u001b[K')
    expect((await eventseal(folder, args, { env })).stderr, args).not.toContain('…')
  }
})

test('a host without a scheme is not taken for a file to create', async () => {
  const { env } = await setUp('sqlite')
  const result = await eventseal(tempFolder(), 'relay --service shop --once --broker 127.0.0.1:9092', { env })
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('kafka://') })
})

test('a wrong address is named, without its password', async () => {
  const [folder, port] = [tempFolder(), await freePort()]
  const missing = await eventseal(folder, 'status --store typo.db')
  expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining('typo.db, which does not exist') })
  expect((await eventseal(folder, 'status')).stderr).toContain('EVENTSEAL_STORE')
  for (const args of [
    `status --store postgres://ann:hunter2@127.0.0.1:${port}/shop`,
    `tail steps --broker redis://ann:hunter2@127.0.0.1:${port}`,
    `tail steps --broker kafka://ann:hunter2@127.0.0.1:${port}`,
  ]) {
    const { code, stderr } = await eventseal(folder, args)
    expect([code, stderr]).toEqual([2, expect.stringContaining(`127.0.0.1:${port}`)])
    expect(stderr).not.toContain('hunter2')
  }
})

test('the relay process answers for its health, and exits cleanly on SIGTERM', async () => {
  const { service, broker, env } = await setUp('sqlite')
  const port = await freePort()
  const args = ['relay', '--service', 'shop', '--health-port', String(port)]
  const relay = supervise(new URL('../../cli/bin.ts', import.meta.url), () => args, env)
  await publishSteps(service(), 'a1')
  await expect.poll(() => stepsOn(broker)).toEqual(['a1'])
  expect(await (await fetch(`http://127.0.0.1:${port}`)).json()).toEqual({ ok: true, problems: [] })
  expect(await relay.stop('SIGTERM')).toBe(0)
})
