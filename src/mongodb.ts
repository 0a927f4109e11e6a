export { mongoStore } from './stores/mongodb/store.js'
