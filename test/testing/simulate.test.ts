import { randomUUID } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { defineSaga } from 'eventseal'
import { simulate } from 'eventseal/testing'
import { describe, expect, test } from 'vitest'
import { races } from './races.js'
import { all, event, failureOf, one } from './support.js'

const Ping = event('Ping')
const NO_FAULTS = { crashes: false, duplicates: false, lostAcks: false, timeouts: false }

describe.each(Object.entries(races))('%s', (_, scenario) => {
  test('is found from each seed, and shrunk', async () => {
    for (const seed of [1, 2, 3]) expect((await failureOf(scenario(false), { seed })).steps.length).toBeLessThan(11)
  })

  test('passes once it is put right', async () => {
    expect((await simulate(scenario(true), { schedules: 150 })).faults).toBeGreaterThan(0)
  })
})

describe('the report', () => {
  test('has a timeline, a diagram and a seed', async () => {
    const { message, seed } = await failureOf(races['a side effect with no idempotency key'](false))
    expect(message.replace(String(seed), 'SEED').replace(/Schedule \d+/, 'Schedule N')).toMatchInlineSnapshot(`
      "The scenario threw: 2 mails

      Schedule N found it. It takes 4 steps:

        1.     1 ms   outside       publish Signed
                                      publishes Signed ann
        2.     4 ms   mail/welcome  handles Signed ann from step 1
                                      sends a mail
        3.     4 ms ! mail          crashes before the commit, and restarts
        4.   105 ms   mail/welcome  handles Signed ann from step 1
                                      sends a mail

      \`\`\`mermaid
      sequenceDiagram
        actor test
        participant s1 as outside
        participant s2 as mail
        test->>s1: 1. publish Signed
        Note over s1: publishes Signed ann
        s1-)s2: 2. handles Signed ann from step 1
        Note over s2: sends a mail
        s2-xs2: 3. crashes before the commit, and restarts
        s1-)s2: 4. handles Signed ann from step 1
        Note over s2: sends a mail
      \`\`\`

      To replay it, pass { seed: SEED } to simulate."
    `)
  })

  test('replays from its seed on the first schedule, with the same timeline', async () => {
    const scenario = races['state kept in memory'](false)
    const found = await failureOf(scenario, { seed: 7 })
    const replayed = await failureOf(scenario, { seed: found.seed, schedules: 1 })
    expect(found.schedules).toBeGreaterThan(1)
    expect(replayed.message).toBe(found.message.replace(/Schedule \d+/, 'Schedule 1'))
  })

  test('leaves out the requests that do not matter, and keeps one that a check counts on', async () => {
    const { steps, message } = await failureOf(races['a check made before the transaction'](false))
    expect(steps.map(({ text }) => text.replace(/ [a-h]\b/, '')).sort()).toEqual([
      'seat',
      'seat',
      'seat',
      'seat goes on',
    ])
    expect(message).toContain('Left out, as it fails without them: hall: seat')
    const kept = await failureOf(races['a consumer that assumes order across keys'](false))
    expect(kept.steps.map(({ text }) => text)).toEqual([
      'publish Signed',
      'publish Posted',
      'handles Posted p1 from step 2',
    ])
  })

  test('shrinks a scenario whose keys are random', async () => {
    const { steps, message } = await failureOf(async (kit) => {
      const calls = []
      await kit.service({ name: 'a', setUp: (service) => service.consumer('b').on(Ping, ({ id }) => calls.push(id)) })
      kit.always('each is handled once', () => new Set(calls).size === calls.length)
      for (let count = 0; count < 12; count++) await kit.publish(Ping, { id: randomUUID() })
    })
    expect([steps.length, message.includes('To replay it')]).toEqual([4, true])
  })

  test('says so when a failure does not repeat', async () => {
    let runs = 0
    const { message } = await failureOf(() => expect(++runs).not.toBe(5))
    expect(message).toContain('did not fail the same way when it was run again')
  })

  test("keeps users' text from becoming Mermaid, HTML or another line", async () => {
    const { diagram, message } = await failureOf(async (kit) => {
      await kit.service({ name: 'end', setUp: (service) => service.consumer('b').on(Ping, () => {}) })
      kit.always('nothing happens', () => kit.applied(Ping).length === 0)
      await kit.publish(Ping, { id: 'x;\n%%{init}%% <img> `\u001b[2J' })
    })
    expect(diagram.split('\n')).toHaveLength(7)
    expect(diagram.replace(/#\d+;/g, '')).not.toMatch(/[;%<`]/)
    expect(message).not.toContain('\u001b')
  })
})

describe('schedules', () => {
  /** Every call of a handler and every commit, in each schedule. */
  async function trace(options, wait = async () => {}) {
    const traces = []
    await simulate(async (kit) => {
      const seen = []
      traces.push(seen)
      const setUp = (service) =>
        service.consumer('c').on(Ping, async ({ id, data }) => {
          await wait()
          seen.push(`${service.name} ${data.id}${data.n} ${id} ${kit.clock.now()}`)
        })
      const [first] = [await kit.service({ name: 'first', setUp }), await kit.service({ name: 'second', setUp })]
      await Promise.all(
        ['a', 'b'].map(async (id) => {
          for (const n of [1, 2]) {
            await first.request(`${id}${n}`, async (_, service) => {
              await wait()
              await service.transaction((tx) => service.publish(tx, Ping, { id, n }))
              await wait()
            })
          }
        }),
      )
      await wait()
    }, options)
    return traces
  }

  test('follow from the seed alone, however long real I/O takes', async () => {
    const io = () => (Math.random() < 0.5 ? sleep(Math.random() * 3) : readFile(new URL(import.meta.url)))
    const plain = await trace({ seed: 5, schedules: 25 })
    expect(await trace({ seed: 5, schedules: 25 }, io)).toEqual(plain)
    expect(await trace({ seed: 6, schedules: 25 })).not.toEqual(plain)
  })

  test('reach every order across keys, and none within a key', async () => {
    const orders = (await trace({ faults: NO_FAULTS })).map((seen) =>
      seen.flatMap((line) => (line.startsWith('second') ? line.split(' ')[1] : [])).join(''),
    )
    expect([...new Set(orders)].sort()).toEqual([
      'a1a2b1b2',
      'a1b1a2b2',
      'a1b1b2a2',
      'b1a1a2b2',
      'b1a1b2a2',
      'b1b2a1a2',
    ])
  })

  test.each([
    ['crashes', true, true],
    ['duplicates', false, true],
    ['lostAcks', false, true],
    ['timeouts', false, false],
  ])('with only %s, restart services or repeat deliveries as that fault does', async (fault, restarts, repeats) => {
    const seen = { restarts: false, repeats: false }
    await simulate(
      async (kit) => {
        let starts = 0
        const setUp = (service) => ++starts && service.consumer('c').on(Ping, () => {})
        const a = await kit.service({ name: 'a', setUp })
        await a.publish(Ping, { id: 'a' })
        await kit.settle()
        seen.restarts ||= starts > 1
        seen.repeats ||= a.service.counts.duplicate > 0
      },
      { schedules: 60, faults: { ...NO_FAULTS, [fault]: true } },
    )
    expect(seen).toEqual({ restarts, repeats })
  })

  test.each([
    ['rows and counters', 'CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, up REFERENCES t)', ''],
    [
      'a trigger',
      "CREATE TABLE t (id INTEGER PRIMARY KEY, up); CREATE TRIGGER k BEFORE DELETE ON t BEGIN SELECT raise(ABORT, 'no'); END",
      '',
    ],
    ['a table that the scenario makes', 'CREATE TABLE t (id INTEGER PRIMARY KEY, up)', 'CREATE TABLE more (id)'],
  ])('each start from a fresh database, with %s', async (_, sql, more) => {
    await simulate(
      async (kit) => {
        const { db } = await kit.service({ name: 'a', sql: `${sql}; INSERT INTO t VALUES (1, 5), (5, 1)` })
        db.exec(`${more}; INSERT INTO t (up) VALUES (1)`)
        expect(all(db, 'SELECT id FROM t')).toEqual([1, 5, 6])
        expect(one(db, 'SELECT count(*) FROM eventseal_migrations')).toBeGreaterThan(0)
      },
      { schedules: 4 },
    )
  })
})

describe('by itself, a simulation finds', () => {
  const starting = (saga, after?) => async (kit) => {
    const host = await kit.service({ name: 'host', setUp: (service) => service.saga(saga(kit)) })
    await host.request('start', (client, service) => service.transaction((tx) => client.start(tx, 'k', {})))
    await after?.(kit, host)
  }

  test('a saga that never ends, and says which', async () => {
    const saga = () => defineSaga('ship').retriable('book', { run: () => Promise.reject(new Error('closed')) })
    const { code, message } = await failureOf(starting(saga), { maxSteps: 100 })
    expect(code).toBe('NEVER_SETTLED')
    expect(message).toContain('- the saga ship k is still running at book')
  })

  test('a saga that a restart strands', async () => {
    const versions = new WeakMap()
    const saga = (kit) => {
      versions.set(kit, (versions.get(kit) ?? 0) + 1)
      return defineSaga('ship', { version: versions.get(kit) }).step('book', { run() {} })
    }
    expect((await failureOf(starting(saga))).invariant).toBe('every saga ends')
  })

  test('a lock that stays held', async () => {
    const saga = () =>
      defineSaga('ship')
        .lock(() => 'dock')
        .step('book', { run() {} })
    const loseSaga = (_, { db }) => db.exec('DELETE FROM eventseal_sagas')
    expect((await failureOf(starting(saga, loseSaga))).message).toMatch(
      /^"no lock stays held" does not hold:\s+- host has dock locked/,
    )
  })

  test('a compensation that trusts a step which timed out', async () => {
    let charges = 0
    const saga = (kit) =>
      defineSaga('pay').step('charge', {
        timeoutMs: 5000,
        run: ({ signal }) => kit.clock.sleep(30, signal).then(() => charges++),
        compensate: () => kit.note(`refunds, leaving ${--charges}`),
      })
    const { steps } = await failureOf((kit) => {
      charges = 0
      kit.always('no more refunds than charges', () => charges >= 0)
      return starting(saga)(kit)
    })
    expect(steps.filter(({ isFault }) => isFault)).toMatchObject([{ text: expect.stringContaining('timeout') }])
  })

  test('a parked event, unless that is allowed', async () => {
    const scenario = async (kit) => {
      await kit.service({
        name: 'a',
        setUp: (service) => service.consumer('b', { maxAttempts: 2 }).on(Ping, () => null.x),
      })
      await kit.publish(Ping, { id: 'k' })
    }
    expect((await failureOf(scenario)).message).toMatch(/a\/b parked Ping k.*TypeError/)
    await simulate(scenario, { allowParked: true, schedules: 30 })
  })

  test('an error in a request that nothing awaits', async () => {
    const error = new Error('lost')
    const failure = await failureOf(async (kit) => {
      const a = await kit.service({ name: 'a' })
      await a.request('caught', () => Promise.reject(new Error('caught'))).catch(() => {})
      a.request('forgotten', () => Promise.reject(error))
    })
    expect(failure).toMatchObject({ code: 'SCENARIO_FAILED', cause: error })
  })

  test('a scenario that polls for something that never happens', async () => {
    const poll = async (kit) => {
      for (;;) await kit.settle()
    }
    expect((await failureOf(poll, { maxSteps: 50 })).message).toContain('Still running:\n  - the test itself')
  })

  test('a scenario that waits for services that it does not run', async () => {
    const { code, message } = await failureOf(() => new Promise(() => {}), { stuckAfterMs: 50 })
    expect([code, message.includes('await kit.settle() first')]).toEqual(['STUCK', true])
  })
})

test.each([
  [[{ scenario() {} }], 'takes the scenario'],
  [[() => {}, { schedule: 5 }], 'has no option "schedule"'],
  [[() => {}, { schedules: 0 }], 'schedules must be a whole number, 1 or more'],
  [[() => {}, { faults: { crash: false } }], 'has no option "crash"'],
  [[() => {}, { faults: false }], 'faults takes an object'],
])('simulate refuses %j', async (given, message) => {
  await expect(simulate(...given)).rejects.toThrow(message)
})
