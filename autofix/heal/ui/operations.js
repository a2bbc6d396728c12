// What autofix asks of a page. It follows page.js, and answers in JSON.
const operations = {
  inspect: ([node]) => ({
    count: nodes.length, address: address(),
    ...node && {
      index: window[LISTED]?.indexOf(node), visible: visible(node), covered: covered(node),
      enabled: !node.matches(":disabled") && !node.closest("[aria-disabled=true], [inert]"),
      editable: isField(node) && !node.readOnly, box: node.getBoundingClientRect(),
    },
  }),

  trial: ([node]) => {
    node?.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    return operations.inspect(nodes);
  },

  fingerprint: ([node]) => {
    if (!node || !visible(node) || request.seen?.includes(address())) return null;
    walk(document.documentElement);
    const own = places.get(node);
    if (!own) return null;
    const firstText = ({ start, end }) => start < end && texts[start].trim();
    const kin = [], relatives = [], found = describe(node), link = attribute(node, "href");
    const firstWord = (place) => (firstText(place) || "").split(" ", 1)[0];
    for (let step = 1; step < all.length; step++) {
      for (const other of [all[own.order - step], all[own.order + step]]) {
        const place = places.get(other);
        if (place?.family !== own.family) continue;
        // The nearest of its kind, and wherever they stand, those that begin or lead alike.
        const isNear = kin.length < MOST_PEERS && (own.family !== "plain" || place.speaks || !other.firstChild);
        const isRelated = !isNear && relatives.length < MOST_PEERS && (own.family === "plain"
          ? place.speaks && firstText(place) === firstText(own)
          : firstWord(place) === firstWord(own) || (link && attribute(other, "href") === link));
        if (!(isNear || isRelated) || within(other, node) || within(node, other)) continue;
        (isNear ? kin : relatives).push(other);
      }
    }
    const marks = kin.map((peer) => `#${testId(peer) || peer.id}`).filter((mark) => mark !== "#");
    // Only its own name is repeated, once for each twin.
    const names = [...kin, ...relatives].map(signature), twins = names.filter((name) => name === found.signature);
    const peers = [...new Set([...names, ...marks]), ...twins.slice(1)].sort();
    return { element: { ...found, peers }, address: address(), typed, icon: isIcon(node, found) };
  },

  // All that a passing test records, in one request.
  look: () => ({
    address: address(), seen: request.fingerprint && operations.fingerprint(nodes),
    snapshot: request.snapshot && (window === top || request.seen) && snapshot(),
  }),

  members: () => ({
    count: nodes.length,
    said: nodes.slice(0, MOST_TEXTS).map((node) => tidy((!isField(node) && node.innerText) ||
      ["aria-label", "alt", "title", "placeholder"].map((key) => attribute(node, key)).find(Boolean) || "",
    ).split(" ", 20).join(" ")),
  }),

  which: () => nodes.map(xpath),

  is_filled: () => [...document.querySelectorAll("input, textarea, select")].some((field) => {
    if (field.options) {
      const chosen = [...field.options].findIndex((option) => option.defaultSelected);
      return field.selectedIndex > Math.max(chosen, 0) || field.selectedIndex < chosen;
    }
    if (/^(checkbox|radio)$/.test(field.type)) return field.checked !== field.defaultChecked;
    return !/^(range|color)$/.test(field.type) && field.value !== field.defaultValue;
  }),

  // Those inside `nodes` that suit, and of them the `most` that share the most with the old one.
  candidates: () => {
    walk(document.documentElement);
    const { old, families, most, clicks } = request, isWholePage = nodes[0] === document.documentElement;
    let found = all.filter((node) => {
      const place = places.get(node);
      const isPlain = place.family === "plain";
      // A script may make any element a button. Of those that show a pointer, the outermost is.
      const acts = () => clicks && isPlain && getComputedStyle(node).cursor === "pointer" &&
        parent(node) && getComputedStyle(parent(node)).cursor !== "pointer";
      return !(isPlain && place.control && old.family !== "plain") && (families.includes(place.family) || acts()) &&
        place.order > 0 && node !== document.body && (isWholePage || nodes.some((root) => within(parent(node), root)));
    });
    if (found.length > most) {
      const split = (words) => words.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
      const left = scrollX, top = scrollY;
      const marks = new Set(split(["id", "name", "test_id", "href", "class"].map((key) => old[key]).join()));
      const said = new Set(split(old.signature)), around = new Set(split(old.neighbour_text ?? ""));
      const overlap = (known, words) => {
        const own = split(words);
        let shared = 0, size = 0;
        for (let n = 0; n < own.length; n++) {
          if (own.indexOf(own[n]) === n) size++, shared += known.has(own[n]);
        }
        return shared / (Math.max(known.size, size) || 1);
      };
      const best = (rated) => rated.sort((a, b) => b.worth - a.worth).slice(0, most * 10);
      const rated = best(found.map((node) => {
        const alike = overlap(said, signature(node));
        let own = "";
        for (const key of node.getAttributeNames()) if (MARKS.has(key)) own += ` ${attribute(node, key)}`;
        const row = alike === 1 ? overlap(around, neighbourText(node)) : 0;
        return { node, worth: 2 * alike + row + overlap(marks, own) };
      }));
      for (const one of rated) { // Places are slow to read, so only now.
        const box = one.node.getBoundingClientRect();
        one.worth += 200 / (200 + (Math.hypot(box.x + left - old.x, box.y + top - old.y) || 0));
      }
      found = best(rated).map((one) => one.node);
    }
    const shown = [];
    for (const node of found) if (shown.length < most && visible(node)) shown.push(node);
    return list(shown);
  },

  // The element, then its ancestors.
  ancestors: ([node]) => {
    walk(document.documentElement);
    const line = [];
    for (; node && node !== document.body; node = parent(node)) line.push(node);
    return list(line);
  },

  // One screen down, in the page and in every box that scrolls. Says whether anything moved.
  scroll: () => {
    const boxes = [...document.querySelectorAll("*")].filter((box) =>
      box.scrollHeight > box.clientHeight + 1 &&
      (box === document.scrollingElement || /auto|scroll/.test(getComputedStyle(box).overflowY)));
    return boxes.filter((box) => {
      const before = box.scrollTop;
      box.scrollBy({ top: box.clientHeight * 0.9, behavior: "instant" });
      return box.scrollTop !== before;
    }).length > 0;
  },
};
return JSON.stringify(operations[request.operation](nodes));
