// All that runs in the page. `nodes` are the elements that a locator matches; the answer is JSON.
// It never reads what a field holds.
(nodes, request) => {
  const LISTED = Symbol.for("autofix.candidates");
  const TEST_IDS = ["data-testid", "data-test-id", "data-test", "data-cy", "data-qa"];
  const TAG_ROLES = {
    button: "button", summary: "button", select: "combobox", textarea: "textbox", img: "img",
    option: "option", h1: "heading", h2: "heading", h3: "heading", h4: "heading", nav: "navigation",
    form: "form", dialog: "dialog", table: "table",
  };
  const INPUT_ROLES = {
    submit: "button", button: "button", reset: "button", image: "button", file: "button",
    checkbox: "checkbox", radio: "radio", range: "slider", number: "spinbutton", search: "searchbox",
  };
  const FAMILIES = {
    button: "press", link: "press", menuitem: "press", tab: "press", option: "press",
    textbox: "type", searchbox: "type", spinbutton: "type", slider: "type",
    checkbox: "check", radio: "check", switch: "check", combobox: "select", listbox: "select",
  };
  const MOST_TEXTS = 12, MOST_PEERS = 24;

  const attribute = (node, name) => node.getAttribute(name) ?? "";
  const tidy = (text) => text.replace(/\s+/g, " ").trim();
  const parent = (node) => node.parentElement ?? node.parentNode?.host;
  const within = (node, outer) => !!node && (node === outer || within(parent(node), outer));
  const isField = (node) => /^(input|textarea|select)$/.test(node.localName) || node.isContentEditable;
  const visible = (node) => {
    const box = node.getBoundingClientRect();
    return box.width > 0 && box.height > 0 && node.checkVisibility({ visibilityProperty: true });
  };
  const role = (node) =>
    attribute(node, "role").split(" ")[0] || TAG_ROLES[node.localName] ||
    (node.localName === "input" ? INPUT_ROLES[node.type] ?? "textbox" : "") ||
    (node.localName === "a" && node.hasAttribute("href") ? "link" : "") ||
    (node.hasAttribute("contenteditable") && node.isContentEditable ? "textbox" : "");
  const family = (node) =>
    node.localName === "input" && role(node) === "combobox" ? "type"
      : FAMILIES[role(node)] ?? (node.localName === "a" || node.onclick ? "press" : "plain");

  // One walk of the page. An element's text is a range of `texts`, so none is read twice.
  const texts = [], all = [], places = new Map();
  const walk = (node, control) => {
    const place = { family: family(node), start: texts.length, order: all.length, prose: 0 };
    place.control = control;
    places.set(node, place);
    all.push(node);
    if (place.family !== "plain") control = node;
    if (node.localName === "input" && /^(submit|button|reset)$/.test(node.type)) texts.push(node.value);
    for (const holder of isField(node) ? [] : [node.shadowRoot, node]) {
      for (let child = holder?.firstChild; child; child = child.nextSibling) {
        if (child.nodeType === Node.TEXT_NODE && /\S/.test(child.data)) {
          texts.push(child.data);
          place.speaks = true;
          if (!control) place.prose++;
        } else if (child.nodeType === Node.ELEMENT_NODE && (
          child.checkVisibility() || getComputedStyle(child).display === "contents"
        )) place.prose += walk(child, control).prose;
      }
    }
    place.end = texts.length;
    return place;
  };
  const range = (start, end) =>
    tidy(texts.slice(start, Math.min(end, start + MOST_TEXTS)).join(" ")).split(" ", 40).join(" ");
  const text = (node) => places.has(node) ? range(places.get(node).start, places.get(node).end) : "";

  // What the nearest box with words of its own says around it: a row's name, for its buttons.
  const neighbourText = (node) => {
    const own = places.get(node);
    let box = own;
    for (let up = parent(node); places.has(up) && box.prose === own.prose; up = parent(up)) {
      box = places.get(up);
    }
    const reach = MOST_TEXTS / 2;
    return tidy(`${range(Math.max(box.start, own.start - reach), own.start)} ${
      range(own.end, Math.min(box.end, own.end + reach))}`);
  };
  const label = (node) => tidy(
    attribute(node, "aria-labelledby").split(" ")
      .map((id) => text(id && node.getRootNode().getElementById(id))).join(" ").trim() ||
    attribute(node, "aria-label") || (isField(node) ? [...node.labels ?? []].map(text).join(" ") : ""));
  const alt = (node) => attribute(node, "alt") ||
    (places.get(node).family === "press" && node.querySelector("img[alt]")?.alt) || "";
  const name = (node) => label(node) || text(node) ||
    tidy(alt(node) || attribute(node, "title") || attribute(node, "placeholder"));
  // What a person would know it by: its name or, for an icon, a hash of what draws it.
  const signature = (node) => {
    const known = name(node) || (isField(node) && (attribute(node, "name") || node.id));
    if (known) return known;
    const drawing = !isField(node) && node.innerHTML.trim().slice(0, 2000);
    let hash = 0;
    for (const letter of drawing || attribute(node, "src") || attribute(node, "class") || node.id) {
      hash = (hash * 31 + letter.codePointAt(0)) >>> 0;
    }
    return `<${hash.toString(36)}>`;
  };
  const ranks = new Map();
  const position = (node) => {
    if (!ranks.has(node)) {
      const seen = {};
      for (const sibling of node.parentNode.children) {
        ranks.set(sibling, seen[sibling.localName] = (seen[sibling.localName] ?? 0) + 1);
      }
    }
    return ranks.get(node);
  };
  const xpath = (node, ids) => !node ? "" : ids && node.id ? `//*[@id='${node.id}']`
    : `${xpath(parent(node), ids)}/${node.localName}[${position(node)}]`;
  const path = (node) => !parent(node) ? ":root" : nodes.includes(node) ? ":scope"
    : `${path(parent(node))} > ${node.localName}:nth-of-type(${position(node)})`;
  const testId = (node) => TEST_IDS.map((id) => attribute(node, id)).find(Boolean) ?? "";
  const describe = (node) => {
    const box = node.getBoundingClientRect();
    return {
      tag: node.localName, role: role(node), family: places.get(node).family,
      ...Object.fromEntries(
        ["id", "name", "class", "type", "placeholder"].map((key) => [key, attribute(node, key)])),
      href: attribute(node, "href").split("?")[0], alt: alt(node), label: label(node),
      test_id: testId(node), text: text(node), signature: signature(node),
      neighbour_text: neighbourText(node), xpath: xpath(node), id_xpath: xpath(node, true),
      x: Math.round(box.x + scrollX), y: Math.round(box.y + scrollY),
      width: Math.round(box.width), height: Math.round(box.height), is_button: role(node) === "button",
    };
  };
  const list = (chosen) => (window[LISTED] = chosen).map((node, index) => ({
    ...describe(node), index, accessible_name: name(node), path: path(node).replace(":root", "html"),
    test_id_attribute: TEST_IDS.find((id) => attribute(node, id)),
  }));
  const covered = (node) => {
    const box = node.getClientRects()[0];
    const top = box && node.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return !!top && ![node, ...node.labels ?? []].some((own) => within(top, own));
  };
  const address = () => location.origin + location.pathname + location.hash.match(/^(#!?\/[^?]*)?/)[0];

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
      const distance = (other) => Math.abs(places.get(other).order - own.order);
      const peers = all.filter((other) => {
        const place = places.get(other);
        return place.family === own.family && (own.family !== "plain" || place.speaks || !other.firstChild);
      }).sort((a, b) => distance(a) - distance(b)).slice(0, MOST_PEERS * 2)
        .filter((other) => !within(other, node) && !within(node, other)).slice(0, MOST_PEERS);
      const marks = peers.map((peer) => `#${testId(peer) || peer.id}`).filter((mark) => mark !== "#");
      const known = [...new Set([...peers.map(signature), ...marks])].sort();
      return { ...describe(node), peers: known, address: address() };
    },

    // Those inside `nodes` that suit, and of them the `most` that share the most with the old one.
    candidates: () => {
      walk(document.documentElement);
      const { old, families, most } = request;
      let found = all.filter((node) => {
        const place = places.get(node);
        return families.includes(place.family) && !(place.family === "plain" && place.control) &&
          parent(node) && node !== document.body && nodes.some((root) => within(parent(node), root));
      });
      if (found.length > most) {
        const split = (words) => words.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
        const marks = new Set(split(["id", "name", "test_id", "href", "class"].map((key) => old[key]).join()));
        const said = new Set(split(old.signature)), around = new Set(split(old.neighbour_text ?? ""));
        const overlap = (known, words) => {
          const own = new Set(split(words));
          return [...own].filter((word) => known.has(word)).length / (Math.max(known.size, own.size) || 1);
        };
        const worth = new Map(found.map((node) => {
          const box = node.getBoundingClientRect(), alike = overlap(said, signature(node));
          const far = Math.hypot(box.x + scrollX - old.x, box.y + scrollY - old.y) || 0;
          const own = ["id", "name", "href", "class", ...TEST_IDS].map((key) => attribute(node, key)).join();
          const row = alike === 1 ? overlap(around, neighbourText(node)) : 0;
          return [node, 2 * alike + row + overlap(marks, own) + 200 / (200 + far)];
        }));
        found.sort((a, b) => worth.get(b) - worth.get(a));
      }
      const shown = [];
      for (const node of found) if (shown.length < most && visible(node)) shown.push(node);
      return list(shown);
    },

    // The element, then what holds it.
    lineage: ([node]) => {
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
}
