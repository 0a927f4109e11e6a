export { type PostgresOptions, postgresStore } from './stores/postgres/store.js'
