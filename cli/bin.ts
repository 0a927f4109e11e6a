#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8'
import { run } from './run.js'

const isBrief = /^(check|generate|publish|docs)$/.test(process.argv[2] ?? '')
// These commands are over before inlined code repays its compiling, which competes with them for the processor.
if (isBrief) setFlagsFromString('--no-turbo-inlining')

// A reader that has seen enough (`| head`) closes the pipe. That is no fault, and the exit code still stands.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error
  })
}

const io = { cwd: process.cwd(), env: process.env, stdout: process.stdout, stderr: process.stderr }
// A command that stops short, with nothing left to wait for, has not passed.
process.exitCode = 2
void run(process.argv.slice(2), io).then((code) => {
  process.exitCode = code
  // Left to itself, Node waits for its compiler. Output that is still on its way into a pipe must not be dropped.
  if (isBrief && io.stdout.writableLength + io.stderr.writableLength === 0) process.exit()
})
