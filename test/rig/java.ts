import { programs, run } from './programs.js'

/** Flags that trade peak speed for a quick start. */
const shortLivedJvm = ['-Xmx256m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1']

/** Runs a class of Kafka's, or a .java file that uses them, with `input` on its standard input. Resolves to its output. */
export async function kafkaTool(mainClass: string, args: string[], input = '') {
  const quiet = '-Dorg.slf4j.simpleLogger.defaultLogLevel=error'
  const java = [...shortLivedJvm, quiet, '-Dfile.encoding=UTF-8', '-cp', await programs.kafka(), mainClass]
  const running = run('java', [...java, ...args], { maxBuffer: 1 << 28 })
  running.child.stdin?.end(input)
  return (await running).stdout
}
