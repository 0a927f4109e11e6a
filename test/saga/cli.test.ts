import { expect, test } from 'vitest'
import { defineSaga } from '../../src/index.js'
import { eventseal, tempFolder } from '../support/cli.js'
import { onEachStore } from '../support/runtime.js'
import { begin, ending, reserve, sagaWorld, waitsForReply } from './support.js'

onEachStore('eventseal sagas', (kind) => {
  test('lists, shows, cancels and retries sagas', async () => {
    const world = await sagaWorld(kind)
    const trips = world.service()
    let isBroken = true
    const book = trips.saga(
      defineSaga('book')
        .lock(() => 'trip:18')
        .step('reserve', { ...reserve, compensate: () => isBroken && Promise.reject(new Error('the disk is full')) }),
    )
    await trips.start()
    const first = await begin(trips, book, 't-1')
    const second = await begin(trips, book, 't-2\u001b[2J')
    await waitsForReply(book, 'ReserveSeats')
    const run = (line) => eventseal(tempFolder(), `sagas ${line} --store ${world.database.address}`)

    const listed = (await run('list')).stdout
    expect(listed).toMatch(new RegExp(`${first.id} +trips/book +t-1 +running +reserve`))
    expect(listed).not.toContain('\u001b')
    expect(JSON.parse((await run('list --state queued --json')).stdout)).toMatchObject([{ id: second.id }])
    expect((await run('list --saga other')).stdout).toContain('No saga is unfinished')
    expect((await run(`show ${second.id}`)).stdout).toContain(`the lock on trip:18, which ${first.id} holds`)
    expect((await run('show --service trips --saga book --key t-1')).stdout).toMatch(
      /waits for +the reply to ReserveSeats[\s\S]*started\n.*sent ReserveSeats/,
    )
    expect(await run(`retry ${second.id}`)).toMatchObject({ code: 2, stderr: expect.stringContaining('queued') })

    expect((await run(`cancel ${first.id}`)).code).toBe(0)
    await expect
      .poll(async () => (await run('list --state needs-attention')).stdout)
      .toContain('compensating, needs attention')
    expect((await run(`show ${first.id}`)).stdout).toMatch(/error +Error: the disk is full/)
    expect((await run(`retry ${first.id}`)).code).toBe(0)
    isBroken = false
    await ending(book)
    expect((await run('list --state compensated')).stdout).toContain(first.id)
    for (const line of ['show', 'show nothing', `list ${first.id}`, 'list --state lost'])
      expect(await run(line)).toMatchObject({ code: 2, stdout: '' })
  })
})
