import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { inspect } from 'node:util'
import { redisBroker } from 'eventseal/redis'
import { beforeAll, describe, expect, test } from 'vitest'
import { available, freePort, freshName, sharedServer, startable } from '../rig/index.js'
import { tempFolder } from '../support/cli.js'
import { freshWorld } from '../support/runtime.js'
import { firstByKey, gate, listen, numbered, open, ownServer, redisClient, textOf } from './support.js'

test.each([
  undefined,
  '',
  'http://cache',
  'redis://:hunter2/x@cache:6379',
  'redis://:hunter2#x@cache',
  'redis://cache/zero',
])('the URL %j is refused at once, without being repeated', (url) => {
  const refusal = { code: 'OPTION_INVALID', message: expect.not.stringContaining('hunter2') }
  expect(() => redisBroker(url)).toThrow(expect.objectContaining(refusal))
})

test.each([0, 1.5, '8', Number.NaN])('shards: %j is refused at once', (shards) => {
  expect(() => redisBroker('redis://127.0.0.1', { shards })).toThrow('shards must be a whole number')
})

describe.skipIf(!(await available('redis')))('on Redis', () => {
  let url
  beforeAll(async () => {
    url = await sharedServer('redis')
  })

  function oneShard(options = {}) {
    const topic = freshName()
    const broker = open('redis', url, { shards: 1, ...options })
    return { broker, topic, group: freshName(), stream: `eventseal:stream:${topic}:0`, client: redisClient(url) }
  }

  test('instances that were given different numbers of shards use the one that the topic began with', async () => {
    const topic = freshName()
    const [three, five, two] = [3, 5, 2].map((shards) => open('redis', url, { shards }))
    const sent = numbered(topic, 96)
    await three.send(sent.slice(0, 48))
    await five.send(sent.slice(48))
    const heard = listen(two, freshName(), [topic])
    await expect.poll(() => heard.deliveries).toHaveLength(96)
    expect(new Set(heard.deliveries.map(({ key, partition }) => `${key} ${partition}`)).size).toBe(24)
    expect(new Set(heard.deliveries.map(({ partition }) => partition))).toEqual(new Set([0, 1, 2]))
  })

  test('members get equal shares of the shards', async () => {
    const [broker, topic, group, client] = [open('redis', url), freshName(), freshName(), redisClient(url)]
    for (let member = 0; member < 3; member++) listen(broker, group, [topic])
    await expect
      .poll(async () => {
        const owners = await client.hvals(`eventseal:owners:${topic}:${group}`)
        return [...new Set(owners)].map((owner) => owners.filter((each) => each === owner).length).sort()
      })
      .toEqual([2, 3, 3])
  })

  test('an owner that was replaced cannot move the group', async () => {
    const { broker, topic, group, client } = oneShard({ sessionTimeoutMs: 600_000 })
    await broker.send(numbered(topic, 5))
    const slow = gate()
    const replaced = listen(broker, group, [topic], () => slow.pass())
    await expect.poll(() => slow.arrivals).toBe(1)
    await client.hset(`eventseal:owners:${topic}:${group}`, 0, 'successor')
    slow.open()
    await replaced.stop()
    expect([replaced.deliveries.length, await broker.lag(group, [topic])]).toEqual([5, 5])
  })

  test('trimming spares what any group has not finished, and then removes it', async () => {
    const { broker, topic, group, stream, client } = oneShard({ retentionMs: 1 })
    const slow = gate()
    const behind = listen(
      broker,
      group,
      [topic],
      ([first], signal) => Number(textOf(first)) >= 500 && slow.pass(signal),
    )
    const ahead = listen(broker, freshName(), [topic])
    await expect.poll(() => client.xinfo('GROUPS', stream)).toHaveLength(2)
    for (let from = 0; from < 1500; from += 250) {
      await broker.send(numbered(topic, 250, { from }))
      await expect.poll(() => behind.deliveries.length).toBe(Math.min(500, from + 250))
    }
    await expect.poll(async () => [ahead.deliveries.length, (await client.xlen(stream)) < 1500]).toEqual([1500, true])
    expect(await client.xlen(stream)).toBeGreaterThanOrEqual(1000)
    slow.open()
    await expect.poll(() => behind.deliveries.length).toBe(1500)
    await expect.poll(() => client.xlen(stream)).toBeLessThan(500)
    expect([behind.losses, ahead.losses]).toEqual([[], []])
  })

  test('trimming spares what is pending in another client’s group', async () => {
    const { broker, topic, group, stream, client } = oneShard({ retentionMs: 1 })
    for (let from = 0; from < 1500; from += 250) await broker.send(numbered(topic, 250, { from }))
    await client.xgroup('CREATE', stream, 'theirs', 0)
    const [[, entries]] = await client.xreadgroup('GROUP', 'theirs', 'worker', 'STREAMS', stream, '>')
    await client.xack(stream, 'theirs', ...entries.slice(0, 750).map(([id]) => id))
    listen(broker, group, [topic])
    await expect.poll(() => client.xlen(stream)).toBeLessThan(1500)
    expect(await client.xlen(stream)).toBeGreaterThanOrEqual(750)
  })

  test.each([
    ['trimmed', 1500, (client, stream) => client.xtrim(stream, 'MAXLEN', 1500)],
    ['trimmed, to the last', 0, (client, stream) => client.xtrim(stream, 'MAXLEN', 0)],
    ['deleted', 1999, async (client, stream) => client.xdel(stream, (await client.xrange(stream, '-', '+'))[50][0])],
  ])('unread entries that another client %s are reported, and the rest are delivered', async (_, left, remove) => {
    const { broker, topic, group, stream, client } = oneShard()
    await broker.send(numbered(topic, 10))
    const before = listen(broker, group, [topic])
    await expect.poll(() => broker.lag(group, [topic])).toBe(0)
    await before.stop()
    await broker.send(numbered(topic, 2000, { from: 10 }))
    await remove(client, stream)
    const after = listen(broker, group, [topic])
    const loss = {
      code: 'MESSAGES_LOST',
      message: expect.stringContaining(`${2000 - left} unread entries of ${stream}`),
    }
    await expect.poll(() => [after.deliveries.length, after.losses]).toMatchObject([left, [loss]])
    await expect.poll(() => broker.lag(group, [topic])).toBe(0)
  })

  test('a group can be rewound with XGROUP SETID', async () => {
    const { broker, topic, group, stream, client } = oneShard()
    await broker.send(numbered(topic, 10))
    for (let round = 0; round < 2; round++) {
      const heard = listen(broker, group, [topic])
      await expect.poll(() => heard.deliveries).toHaveLength(10)
      await heard.stop()
      expect([heard.losses, await broker.lag(group, [topic])]).toEqual([[], 0])
      await client.xgroup('SETID', stream, group, 0)
    }
  })

  test('entries that other clients add are found unannounced, whatever their fields', async () => {
    const { broker, topic, group, stream, client } = oneShard()
    const heard = listen(broker, group, [topic])
    await expect.poll(() => client.exists(stream)).toBe(1)
    const bytes = Buffer.from([0xff, 0])
    await client.xadd(stream, '*', 'ce_type', 'A', 'value', bytes, 'ce_type', 'B')
    await client.xadd(stream, '*', 'headers', '{not json', 'payload', '{}')
    await client.xadd(stream, '*', 'key', 'k', 'value', '1', 'headers', '{"n":1}', 'value', '2')
    await expect
      .poll(() => heard.deliveries.map(({ key, value, headers }) => [key, value, headers]))
      .toEqual([
        [null, bytes, { ce_type: ['A', 'B'] }],
        [null, null, { headers: '{not json', payload: '{}' }],
        ['k', Buffer.from('1'), { n: '1', value: '2' }],
      ])
  })

  test('a batch of large messages is bounded by its bytes', async () => {
    const { broker, topic, group } = oneShard()
    await broker.send(numbered(topic, 40, { padding: 300_000 }))
    const sizes = []
    const heard = listen(broker, group, [topic], async ({ length }) => void sizes.push(length))
    await expect.poll(() => heard.deliveries.length).toBe(40)
    expect(Math.max(...sizes)).toBeLessThanOrEqual(4)
  })
})

describe.skipIf(!(await startable('redis')))('on a Redis of its own', () => {
  test('a wrong password or database is named, with no password or payload in the error', async () => {
    const { address } = await ownServer('redis', { requirepass: 'correct-horse' })
    const withLogin = (password, path = '') => `${address.replace('//', `//:${password}@`)}${path}`
    const message = { topic: 'orders', key: null, value: 'card-horse', headers: {} }
    const cases = [
      [withLogin('wrong-horse'), /WRONGPASS/],
      [address, /NOAUTH/],
      [withLogin('correct-horse', '/99'), /DB index/],
    ]
    for (const [url, reason] of cases) {
      const error = await open('redis', url)
        .send([message])
        .catch((error) => error)
      expect(error?.message).toMatch(reason)
      expect(error.message).toContain(new URL(address).host)
      expect(inspect(error, { depth: 10 })).not.toContain('-horse')
    }
    await open('redis', withLogin('correct-horse', '/2')).send([message])
  })

  test('rediss:// uses TLS, and checks the certificate', async () => {
    const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(tempFolder(), name))
    const subject = ['-subj', '/CN=redis', '-addext', 'subjectAltName=IP:127.0.0.1']
    const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject]
    execFileSync('openssl', request, { stdio: 'pipe' })
    const port = await freePort()
    await ownServer('redis', { 'tls-port': port, 'tls-key-file': key, 'tls-cert-file': cert, 'tls-auth-clients': 'no' })
    const url = `rediss://127.0.0.1:${port}`
    await expect(open('redis', url).topics()).rejects.toThrow(/self.signed certificate/)
    const broker = open('redis', url, { client: { tls: { ca: readFileSync(cert) } } })
    await broker.send(numbered('orders', 24))
    const heard = listen(broker, 'billing', ['orders'])
    await expect.poll(() => heard.deliveries).toHaveLength(24)
  })

  test('a topic that the user has no right to is refused for good, and no right to channels is needed', async () => {
    const { address } = await ownServer('redis')
    const rights = ['~eventseal:topics', '~eventseal:*:orders:*', 'resetchannels', '+@all', '-@dangerous']
    await redisClient(address).acl('SETUSER', 'shop', 'on', '>secret', ...rights)
    const broker = open('redis', address.replace('//', '//shop:secret@'))
    const refusal = { code: 'SEND_REFUSED', topic: 'payroll', message: expect.stringContaining('payroll') }
    await expect(broker.send(numbered('payroll', 1))).rejects.toMatchObject(refusal)
    const heard = listen(broker, 'billing', ['orders'])
    await expect.poll(() => heard.health).toBe('healthy')
    await broker.send(numbered('orders', 24))
    await expect.poll(() => [heard.deliveries.length, heard.errors]).toEqual([24, []])
  })

  test('a full Redis refuses sends as an outage, while consumers go on and make room', async () => {
    const { address } = await ownServer('redis', { maxmemory: '12mb', appendonly: 'no' })
    const broker = open('redis', address, { retentionMs: 1 })
    const sent = []
    async function sendMore() {
      const messages = numbered('orders', 240, { from: sent.length, padding: 1000 })
      await broker.send(messages)
      sent.push(...messages)
    }
    const fill = async () => sendMore().then(fill)
    await expect(fill()).rejects.toMatchObject({ code: 'BROKER_REFUSED', message: expect.stringContaining('OOM') })
    await redisClient(address).config('SET', 'maxmemory', '8mb')
    const heard = listen(broker, 'billing', ['orders'])
    await expect.poll(sendMore).toBeUndefined()
    await expect.poll(() => heard.deliveries.length).toBe(sent.length)
    expect(firstByKey(heard.deliveries)).toEqual(firstByKey(sent))
  })

  test('when Redis comes back empty, that is reported, and senders and subscribers carry on', async () => {
    const server = await ownServer('redis', { appendonly: 'no' })
    const broker = open('redis', server.address)
    const heard = listen(broker, 'billing', ['orders'])
    await broker.send(numbered('orders', 48))
    await expect.poll(() => broker.lag('billing', ['orders'])).toBe(0)
    await server.restart()
    await expect.poll(() => broker.send(numbered('orders', 24, { from: 48 }))).toBeUndefined()
    await expect.poll(async () => [heard.health, await broker.lag('billing', ['orders'])]).toEqual(['healthy', 0])
    expect(firstByKey(heard.deliveries)).toEqual(firstByKey(numbered('orders', 72)))
    expect(heard.losses[0]).toMatchObject({ code: 'MESSAGES_LOST', message: expect.stringContaining('appendonly') })
  })
})

test.skipIf(!(await startable('redis')))('a relay warns of a Redis that a crash would empty', async () => {
  const { address } = await ownServer('redis', { appendonly: 'no' })
  const { service, logs } = await freshWorld('sqlite')
  await service({ broker: redisBroker(address) }).start()
  await expect.poll(() => logs).toMatchObject([{ level: 'warn', message: expect.stringContaining('appendonly yes') }])
})
