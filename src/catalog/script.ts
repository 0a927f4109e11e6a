/** Search, and the mark on the current event. Moving between events is done by the style sheet, and needs no script. */
export const SCRIPT = `
const nav = document.querySelector('nav')
const search = nav.querySelector('input')
const items = [...nav.querySelectorAll('li a')].map((link) => ({
  link,
  page: document.getElementById(link.getAttribute('href').slice(1)),
}))

function textOf(item) {
  const parts = item.page.querySelectorAll('h1, .lead, dd, tbody')
  item.text ??= [...parts].map((part) => part.textContent).join(' ').toLowerCase()
  return item.text
}

function filter() {
  const words = search.value.toLowerCase().split(/\\s+/).filter(Boolean)
  const found = new Set(items.filter((item) => words.every((word) => textOf(item).includes(word))))
  for (const item of items) item.link.parentElement.hidden = !found.has(item)
  for (const group of nav.querySelectorAll('section')) group.hidden = !group.querySelector('li:not([hidden])')
  nav.classList.toggle('searching', words.length > 0)
  nav.querySelector('[role=status]').textContent = words.length > 0 ? found.size + ' of ' + items.length + ' events' : ''
}

function mark() {
  const current = items.find(({ page }) => page.matches(':target'))
  for (const item of items) item.link.ariaCurrent = item === current ? 'page' : null
  document.title = (current ? current.link.textContent + ' · ' : '') + 'Event catalog'
  nav.classList.remove('searching')
}

search.addEventListener('input', filter)
search.addEventListener('keydown', ({ key }) => {
  if (key !== 'Enter') return
  const shown = items.filter(({ link }) => !link.parentElement.hidden)
  const named = shown.find(({ link }) => link.textContent.toLowerCase().includes(search.value.trim().toLowerCase()))
  ;(named ?? shown[0])?.link.click()
})
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === search) return
  event.preventDefault()
  search.select()
})
addEventListener('hashchange', mark)
addEventListener('load', mark)
`
