#!/usr/bin/env node
import { run } from './run.js'

// A reader that has seen enough (`| head`) closes the pipe. That is no fault, and the exit code still stands.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error
  })
}

// Not process.exit(), which would drop what is still on its way into a pipe.
process.exitCode = await run(process.argv.slice(2), {
  cwd: process.cwd(),
  env: process.env,
  stdout: process.stdout,
  stderr: process.stderr,
})
