"use strict";

const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing in a review is ever read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

async function call(path, body) {
  const key = byId("key").value.trim();
  const reply = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json", ...(key && { authorization: `ApiKey ${key}` }) },
    body: JSON.stringify(body),
  });
  const data = await reply.json().catch(() => null);
  if (!reply.ok) throw new Error(data?.error?.reason ?? `The answer was ${reply.status}.`);
  return data;
}

// Offsets count code points, which a string's own indices do not.
function marked(letters, scopes, start = 0, end = letters.length) {
  const slice = (from, to) => letters.slice(from, to).join("");
  const nodes = [];
  for (const [first, last] of scopes) {
    nodes.push(slice(start, first), element("mark", "", slice(first, last)));
    start = last;
  }
  return [...nodes, slice(start, end)];
}

function move({ rank, plain_rank: was }, isPlain) {
  if (rank === was) return "";
  const rose = was === null || (rank !== null && rank < was);
  let place = was === null ? "from far below" : `from #${was}`;
  if (isPlain) place = rank === null ? "off this page" : `to #${rank}`;
  return element("span", rose ? "up" : "down", `${rose ? "▲" : "▼"} ${place}`);
}

function card(hit, isPlain) {
  const score = isPlain ? hit.plain_score : hit.score;
  const facts = element(
    "div",
    "facts",
    element("b", "", `#${isPlain ? hit.plain_rank : hit.rank}`),
    element("span", "id", `id ${hit.id}`),
    score === null ? "" : element("span", "", `score ${score.toFixed(2)}`),
    move(hit, isPlain),
  );
  const texts = hit.texts.map(({ text, scopes }) => element("p", "", ...marked([...text], scopes)));
  const hasReason = hit.why && (hit.words.length || hit.rank !== hit.plain_rank);
  return element("li", "", facts, ...texts, hasReason ? element("p", "why", hit.why) : "");
}

async function compare() {
  const [query, index, mode, weight] = ["query", "index", "mode", "weight"].map((id) => byId(id).value);
  const { plain, ranked, not_rewritten } = await call("compare", { query, index, mode, weight });
  return () => {
    byId("plain").replaceChildren(...plain.map((hit) => card(hit, true)));
    byId("ranked").replaceChildren(...ranked.map((hit) => card(hit, false)));
    if (!plain.length) return "No hits.";
    if (not_rewritten) return `The ranking is the plain one: ${not_rewritten}.`;
    const fell = plain.filter((hit) => hit.rank === null || hit.rank > hit.plain_rank).length;
    const gone = plain.filter((hit) => hit.rank === null).length;
    if (!fell) return "The order of this page is unchanged.";
    return `${fell} of the plain top ${plain.length} moved down${gone ? `, ${gone} off the page` : ""}.`;
  };
}

async function tag() {
  const text = byId("review").value;
  const { sentences, language, supported } = await call("tag", { text });
  const letters = [...text];
  const row = ({ probability, scopes, start, end, clues }) =>
    element(
      "tr",
      "",
      element("td", "", probability.toFixed(2)),
      element("td", "", ...marked(letters, scopes, start, end)),
      element("td", "", clues.map((clue) => clue.phrase).join(", ")),
    );
  return () => {
    byId("sentences").replaceChildren(...sentences.map(row));
    return `Language: ${language}${supported ? "" : ", which the model does not have"}.`;
  };
}

// `ask` gives a function that shows its answer, so that an overtaken answer can be dropped.
function onSubmit(form, results, ask) {
  const status = byId(`${form}-status`);
  let latest = 0;
  byId(form).addEventListener("submit", async (event) => {
    event.preventDefault();
    const turn = ++latest;
    const show = await ask().catch((error) => error);
    if (turn !== latest) return;
    const failed = show instanceof Error;
    byId(results).hidden = failed;
    status.className = failed ? "error" : "";
    status.textContent = failed ? show.message : show();
  });
}

function showWeight() {
  byId("weight-shown").value = byId("weight").value;
  byId("weight").disabled = byId("mode").value !== "downweight";
}

async function listIndices() {
  const tagged = await call("../_mapping?filter_path=*.mappings._meta.cfd.format").catch(() => ({}));
  const names = Object.keys(tagged).sort();
  byId("indices").replaceChildren(...names.map((name) => new Option(name)));
  byId("index").value ||= names[0] ?? "";
}

onSubmit("search", "rankings", compare);
onSubmit("tag", "tags", tag);
for (const control of ["mode", "weight"].map(byId)) {
  control.addEventListener("input", showWeight);
  control.addEventListener("change", () => byId("query").value && byId("search").requestSubmit());
}
byId("key").addEventListener("change", listIndices);
call("ranking").then(({ mode, weight }) => {
  byId("mode").value = mode;
  byId("weight").value = weight;
  showWeight();
  listIndices();
});
