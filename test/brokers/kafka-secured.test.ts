import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { inspect } from 'node:util'
import { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } from 'kafkajs'
import { beforeAll, describe, expect, test } from 'vitest'
import { freePort, freshName, kafkaTool, startable, startServer } from '../rig/index.js'
import { createTopic, kafkaAdmin, listen, numbered, open } from './support.js'

const PASSWORD = 'correct-horse'
const SASL_SESSION_MS = 3000

describe.skipIf(!(await startable('kafka')))('on a Kafka with TLS, SASL and ACLs, which creates no topics', () => {
  let plain
  let secured
  let ca

  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), 'eventseal-keys-'))
    const store = ['-keystore', join(folder, 'keys.p12'), '-storepass', 'secret']
    const keytool = (...args) => execFileSync('keytool', [...args, ...store, '-alias', 'kafka'], { stdio: 'pipe' })
    keytool('-genkeypair', '-keyalg', 'EC', '-dname', 'CN=kafka', '-ext', 'SAN=ip:127.0.0.1')
    ca = keytool('-exportcert', '-rfc')
    secured = `127.0.0.1:${await freePort()}`
    const login = (module, options = '') => `org.apache.kafka.common.security.${module} required ${options};`
    const server = await startServer('kafka', {
      listeners: `SASL_SSL://${secured}`,
      'ssl.keystore.location': store[1],
      'ssl.keystore.password': 'secret',
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-512',
      'listener.name.sasl_ssl.plain.sasl.jaas.config': login('plain.PlainLoginModule', `user_shop="${PASSWORD}"`),
      'listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config': login('scram.ScramLoginModule'),
      'connections.max.reauth.ms': SASL_SESSION_MS,
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS',
      'allow.everyone.if.no.acl.found': 'true',
      'auto.create.topics.enable': 'false',
    })
    plain = server.address
    const user = [
      '--entity-type',
      'users',
      '--entity-name',
      'shop',
      '--add-config',
      `SCRAM-SHA-512=[password=${PASSWORD}]`,
    ]
    await kafkaTool('kafka.admin.ConfigCommand', ['--bootstrap-server', plain, '--alter', ...user])
    return async () => {
      await server.remove()
      rmSync(folder, { recursive: true })
    }
  })

  const asShop = (sasl = {}, options = {}) =>
    open('kafka', secured, {
      ssl: { ca },
      reauthenticationThreshold: 1000,
      sasl: Object.freeze({ mechanism: 'plain', username: 'shop', password: PASSWORD, ...sasl }),
      ...options,
    })

  /** Denies the user everything on a topic or group, and gives a function that undoes it. */
  async function deny(resourceType, resourceName) {
    const admin = await kafkaAdmin(plain)
    const rule = {
      resourceType,
      resourceName,
      resourcePatternType: ResourcePatternTypes.LITERAL,
      principal: 'User:shop',
      host: '*',
      operation: AclOperationTypes.ALL,
      permissionType: AclPermissionTypes.DENY,
    }
    await admin.createAcls({ acl: [rule] })
    return () => admin.deleteAcls({ filters: [rule] })
  }

  test.each(['plain', 'scram-sha-512'])(
    'messages flow with %s, for longer than a SASL session lasts',
    async (mechanism) => {
      const [broker, topic] = [asShop({ mechanism }), await createTopic(plain, 3)]
      const heard = listen(broker, freshName(), [topic])
      await broker.send(numbered(topic, 3000, { padding: 1000 }))
      await sleep(SASL_SESSION_MS + 200)
      await broker.send(numbered(topic, 3000, { padding: 1000 }))
      await expect.poll(() => [heard.deliveries.length, heard.health]).toEqual([6000, 'healthy'])
    },
  )

  test.each([
    ['a wrong password', { password: 'wrong-horse' }, {}, /authentication failed/i],
    ['a wrong SCRAM password', { mechanism: 'scram-sha-512', password: 'wrong-horse' }, {}, /authentication failed/i],
    ['an unknown certificate', {}, { ssl: true }, /self.signed certificate/],
    ['no TLS', {}, { ssl: undefined }, /ssl/],
    ['no SASL', {}, { sasl: undefined }, /sasl/],
  ])('%s gives an error that names the address and holds no password', async (_, sasl, options, reason) => {
    const error = await asShop(sasl, options)
      .topics()
      .catch((error) => error)
    expect(error.message).toContain(secured)
    expect(error.message).toMatch(reason)
    expect(inspect(error, { depth: 10 })).not.toContain('-horse')
  })

  test('a missing topic is reported and waited for, and holds up no other', async () => {
    const [broker, present, missing] = [asShop(), await createTopic(plain, 1), freshName()]
    const heard = listen(broker, freshName(), [missing, present])
    await expect(broker.send(numbered(missing, 1))).rejects.toMatchObject({ code: 'SEND_DELAYED', topic: missing })
    await broker.send(numbered(present, 1))
    await expect.poll(() => heard.deliveries).toHaveLength(1)
    await expect.poll(() => heard.health).toMatch(new RegExp(`${missing}.*does not exist`))
    await createTopic(plain, 1, {}, missing)
    await broker.send(numbered(missing, 1))
    await expect.poll(() => [heard.deliveries.length, heard.health]).toEqual([2, 'healthy'])
  })

  test('a right to a topic that is taken away is named, and all goes on once it is back', async () => {
    const [broker, topic] = [asShop(), await createTopic(plain, 1)]
    const heard = listen(broker, freshName(), [topic])
    await broker.send(numbered(topic, 1))
    await expect.poll(() => heard.deliveries).toHaveLength(1)
    const allow = await deny(AclResourceTypes.TOPIC, topic)
    await expect.poll(() => heard.health).toMatch(new RegExp(`${topic}.*no right`))
    // Once as the leader's answer, and once as the answer to a request for metadata.
    for (const sender of [broker, asShop()]) {
      const refusal = { code: 'SEND_REFUSED', topic, message: expect.stringContaining(topic) }
      await expect(sender.send(numbered(topic, 1))).rejects.toMatchObject(refusal)
    }
    await allow()
    await expect.poll(() => broker.send(numbered(topic, 1))).toBeUndefined()
    await expect.poll(() => [heard.deliveries.length, heard.health]).toEqual([2, 'healthy'])
  })

  test('a right to a group that is taken away turns health red on an idle topic', async () => {
    const group = freshName()
    const heard = listen(asShop(), group, [await createTopic(plain, 1)])
    await expect.poll(() => heard.health).toBe('healthy')
    const allow = await deny(AclResourceTypes.GROUP, group)
    await expect.poll(() => heard.health).toMatch(new RegExp(`${group}.*no right`))
    await allow()
    await expect.poll(() => heard.health).toBe('healthy')
  })
})
