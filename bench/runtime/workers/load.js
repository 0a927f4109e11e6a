import { setTimeout as sleep } from 'node:timers/promises'

/** Milliseconds on a clock that all the machine's processes share. */
export function clock() {
  return Number(process.hrtime.bigint()) / 1e6
}

/** Does jobs 0 to `count` - 1, `width` at a time. */
export async function inParallel(count, width, job) {
  let next = 0
  const work = async () => {
    while (next < count) await job(next++)
  }
  await Promise.all(Array.from({ length: width }, work))
}

/** Begins jobs at random moments, the same in every run, whether or not earlier ones have ended. */
export async function atRate(count, perSecond, job) {
  const jobs = []
  let seed = 1
  let dueAt = clock()
  for (let n = 0; n < count; n++) {
    seed = (seed * 48_271) % 2_147_483_647
    dueAt -= (Math.log(seed / 2_147_483_647) * 1000) / perSecond
    if (dueAt > clock()) await sleep(dueAt - clock())
    jobs.push(job(n))
  }
  return Promise.all(jobs)
}
