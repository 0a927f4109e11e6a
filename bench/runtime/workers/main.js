// A contender's process: it makes what the named module's default export makes, and answers calls to its methods.
const [module, settings] = process.argv.slice(2)
const contender = await (await import(module)).default(JSON.parse(settings))

process.on('message', async ([method, ...args]) => process.send({ result: await contender[method](...args) }))
process.on('disconnect', () => process.exit())
process.send({})
