import querystring from 'node:querystring'
import type { SASLOptions } from 'kafkajs'
import type { Broker } from '../../src/brokers/broker.js'
import type { KafkaBrokerOptions } from '../../src/kafka.js'
import type { Context } from '../context.js'
import { badAddress, exportOf, fileOf, isModule, schemeOf } from './address.js'

/** `kafka[s]://[user:password@]host:port[,host:port][?mechanism=scram-sha-512]`, where `kafkas` means TLS. */
function kafkaOptions(address: string): KafkaBrokerOptions {
  const [, secure, username, password = '', hosts = '', query] =
    /^kafka(s?):\/\/(?:([^:]*):(.*)@)?([^/?@]+)\/?(?:\?(.*))?$/i.exec(address) ?? []
  if (!hosts) throw badAddress('broker', 'must look like kafka://host:9092,host:9092')
  const mechanism = new URLSearchParams(query).get('mechanism') ?? 'plain'
  const sasl =
    username === undefined
      ? undefined
      : ({
          mechanism,
          username: querystring.unescape(username),
          password: querystring.unescape(password),
        } as SASLOptions)
  return { brokers: hosts.split(','), ssl: Boolean(secure), sasl }
}

export async function openBroker(address: string, context: Context, create: boolean): Promise<Broker> {
  if (isModule(address)) return (await exportOf('broker', address, context)).broker as Broker
  switch (schemeOf(address)) {
    case undefined:
      return (await import('../../src/sqlite.js')).localBroker(fileOf('broker', address, context, create))
    case 'kafka':
    case 'kafkas':
      return (await import('../../src/kafka.js')).kafkaBroker(kafkaOptions(address))
    case 'redis':
    case 'rediss':
      return (await import('../../src/redis.js')).redisBroker(address)
    default:
      throw badAddress('broker', "takes the local broker's file, a kafka://, kafkas:// or redis:// URL, or a module")
  }
}
