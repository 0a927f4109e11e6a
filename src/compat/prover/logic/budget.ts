/** The prover stops here and answers `unknown`. `path` leads to the part of the value that it was working on. */
export class GaveUp extends Error {
  readonly path: string[] = []
}

/** Counts steps, not time, so that the same question always gets the same answer. */
export class Budget {
  #allowance = 4_000_000
  #spent = 0

  spend(steps = 1): void {
    this.#spent += steps
    if (this.#spent > this.#allowance) throw new GaveUp('the schemas combine in more ways than can be tried')
  }

  /** Larger schemas get more steps. */
  grant(steps: number): void {
    this.#allowance += steps
  }

  renew(): void {
    this.#spent = 0
  }
}
