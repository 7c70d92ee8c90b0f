// Drives the dashboard in Chromium: node dashboard.mjs PLAYWRIGHT CHROMIUM URL SCRATCH STORY
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const [playwright, executablePath, url, scratch, story] = process.argv.slice(2);
const quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const { chromium } = createRequire(import.meta.url)(playwright);
const browser = await chromium.launch({ executablePath, args: quiet });
const context = await browser.newContext({ viewport: { width: 1200, height: 800 } });
const faults = [];
context.on("weberror", (error) => faults.push(error.error().message));
context.on("console", (message) => message.type() === "error" && faults.push(message.text()));
context.on("request", (request) => request.url().startsWith(url) || faults.push(`it asked for ${request.url()}`));
context.setDefaultTimeout(60000);
const page = await context.newPage();
const sees = (selector, hasText, where = page) => where.locator(selector, { hasText }).first().waitFor();
const button = (name) => page.getByRole("button", { name });

const stories = {
  async review() {
    await page.goto(url);
    await sees("#running samp", "thinking <b>hard</b>");
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await page.waitForURL(/t-1/);
    await sees("#live pre", "thinking");
    await sees("h1", "<img src=x onerror=alert(1)>");
    writeFileSync(`${scratch}/go`, "");

    await sees("#diff .add", "const answer = 41;");
    await sees("#diff b.keyword", "const");
    await sees("#patch-set", "Passed");
    await button("Send back").click();
    await sees("#toast", "say what should change");
    faults.length = 0;
    const bystander = await context.newPage();
    await bystander.goto(page.url());
    await page.bringToFront();
    await page.keyboard.press("c");
    await page.keyboard.type("Make it 42");
    await button("Send back").click();
    await sees("#diff .add", "const answer = 42;");

    await bystander.bringToFront();
    await sees("#decision", "shows ps-1, which is no longer", bystander);
    await sees("#diff .add", "41", bystander);
    assert.equal(await bystander.getByRole("button", { name: "Ship" }).count(), 0);

    await page.bringToFront();
    await page.setViewportSize({ width: 360, height: 700 });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= 360), "it fits a narrow window");
    await button("Ship ps-2").click();
    await sees("#task .badge", "Landed");
    await page.keyboard.press("o");
    await sees("#attention", "Nothing needs you");
  },

  async large() {
    await page.goto(`${url}tasks`);
    assert.equal(await page.locator("#found li").count(), 100);
    await page.keyboard.press("/");
    await page.keyboard.type("Large\n");
    await page.waitForURL(/Large/);
    await page.getByRole("link", { name: "t-1 Large" }).click();
    // This also waits until the whole page has arrived and its script has run.
    await page.waitForURL(/t-1/);

    const files = page.locator(".file");
    const diffHeight = () => page.locator("#diff").evaluate((diff) => diff.clientHeight);
    assert.equal(await files.count(), 20);
    assert.equal(await files.last().locator(".later").count(), 1, "the last file has not loaded yet");
    const heightBefore = await diffHeight();
    await files.last().scrollIntoViewIfNeeded();
    await sees("#diff .add", "line 10000");
    assert.equal(await diffHeight(), heightBefore, "a file that loads does not move the rest of the page");
  },
};

await stories[story]().finally(() => browser.close());
assert.deepEqual(faults, []);
