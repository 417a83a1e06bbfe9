# The demo's bots, by profile. Everything here is made up. `stage.py` gives the fields.
# $day is the date; $few, $some and $many are numbers drawn afresh for each telling, as $topic is.

default:
  name: Atlas
  avatar: 🧭
  model: anthropic/claude-sonnet-4.5
  provider: openrouter
  dollars: 3
  prompt: You are Atlas, a personal assistant. Be brief, and check the calendar before you promise a time.
  age: 330
  busy: 0.75
  jobs:
    - name: Morning briefing
      hour: 7
      age: 90
      error: "RuntimeError: HTTP 529: The provider is overloaded"
      troubled_on: [17]
      turn:
        say: "Write the morning briefing: the weather, the calendar and anything urgent."
        tools: [[web_search, {query: Lisbon weather today}, "Clear, light wind from the north, high of 19 °C."]]
        reply: Clear and 19 °C. You have $few things on the calendar and $some unread emails, none of them urgent.
    - name: Flight price watch
      hour: 6
      age: 40
      paused_for: 22
      turn: {say: Check the fare from Lisbon to Recife in March., reply: The cheapest is €$many.}
  stories:
    - title: Plan the day
      chat: ["1001", Marta]
      turns:
        - say: What does today look like?
          tools: [[calendar, {range: today}, "10:00 Supplier call\n13:00 Lunch with Rui\n16:30 Dentist"]]
          reply: |
            Three things:

            - **10:00** supplier call
            - **13:00** lunch with Rui
            - **16:30** dentist, so leave by 16:00
        - say: Push lunch back half an hour
          tools: [[calendar, {move: Lunch with Rui, to: "13:30"}, Moved.]]
          reply: Done. Lunch is at 13:30, and Rui has the new time.
    - title: Remember to $topic
      topics: [renew the passport, call the plumber, book the car's service, water the lemon tree]
      chat: ["1001", Marta]
      turns:
        - say: Remind me to $topic in $few days.
          reply: I will, at nine in the morning.
    - title: Inbox triage
      chat: ["1001", Marta]
      turns:
        - say: Anything in my inbox that can't wait?
          tools: [[email, {query: "is:unread"}, $some unread messages]]
          reply: Of $some unread, only one matters. The accountant needs last month's receipts by Friday.
    - title: Passport photo rules
      once: 12
      resent: true
      turns:
        - say: What are the rules for a passport photo, and can I take it myself at home?
          reply: 35 by 45 mm, on a plain light background, without glasses. You can take it yourself.
    - title: A weekend in Porto
      chat: ["1001", Marta]
      once: 3
      turns:
        - say: Find me somewhere like this for the weekend, within three hours by train.
          sends: sunset.png
          think: The photo shows the sun setting over open sea, so it has to be the west coast.
          delegates:
            title: Compare trains to Porto
            turns:
              - say: Compare Saturday morning trains from Lisbon to Porto.
                tools: [[web_search, {query: Lisbon Porto train Saturday}, "07:09 arrives 09:58; 09:09 arrives 11:58"]]
                reply: The 09:09 takes 2 h 49 min and costs €34.
          reply: "**Foz do Douro**, in Porto. The 09:09 gets you there by noon for €34, and the promenade faces due west."
        - say: Book the 07:09
          reply: The 07:09 is on hold.
          then: undo
        - say: Actually, the 09:09. And write it up for me.
          reply: The 09:09 is on hold until tonight. Here is the plan.
          returns: porto-itinerary.pdf
          then: branch
          summary: A weekend in Porto, by car
        - say: What if we drove instead?
          reply: About three hours, and €95 in fuel and tolls each way. For two people the train is still cheaper.

piccolo:
  name: Piccolo
  avatar: 📦
  model: anthropic/claude-sonnet-4.5
  provider: openrouter
  dollars: 3
  prompt: You are Piccolo, who runs the back office of a small importer in Lisbon. Answer in the language you are asked in.
  age: 364
  busy: 0.8
  stories:
    - title: The warehouse lease
      chat: ["1001", Marta]
      once: 06-22
      turns:
        - say: The landlord sent the warehouse lease. Anything I should worry about?
          sends: warehouse-lease.pdf
          think: Compare the deposit, the notice period and the indexation with last year's terms.
          tools:
            - [read_file, {path: warehouse-lease.pdf}, "Rent: EUR 2,400 a month. Deposit (caução): four months. Notice: 180 days."]
            - [web_search, {query: usual deposit for a warehouse lease in Lisbon}, Two months is usual.]
          reply: |
            Two clauses are worse than your current lease:

            | Clause | Now | Proposed |
            |---|---|---|
            | Deposit | 2 months | **4 months** |
            | Notice | 90 days | **180 days** |

            The rent is fair. I'd push back on the deposit first.
        - say: Draft a reply in Portuguese, polite but firm.
          reply: |
            > Exmo. Senhor, agradecemos a proposta. Aceitamos a renda, mas pedimos que a caução se mantenha em dois meses.

            The full letter is attached.
          returns: counter-offer.pdf
        - say: Perfect, thanks 🙏
          reply: I'll remind you on Thursday if he hasn't answered.
    - title: Stock of $topic
      topics: [olive oil, sardines, vinho verde, sea salt, piri-piri, quince paste, almonds, green tea]
      chat: ["1001", Marta]
      turns:
        - say: How are we doing on $topic?
          tools: [[terminal, {command: "stock --levels"}, '{"output": "$topic: $many units", "exit_code": 0}']]
          reply: $many units, which is about $few weeks at the current pace.
        - say: ok
          reply: I'll tell you when it drops below a hundred.
    - title: Chase $topic
      topics: [Café Aurora, Mercado da Ribeira Alta, Hotel Miradouro, Tasca do Largo]
      chat: ["1001", Marta]
      turns:
        - say: Has $topic paid yet?
          tools: [[terminal, {command: invoices --overdue}, '{"output": "$topic: EUR $many, $some days", "exit_code": 0}']]
          reply: Not yet. €$many is $some days late, so I have drafted a friendly reminder.
    - title: Entregas para $topic
      topics: [Setúbal, Évora, Sintra, Cascais, Santarém]
      chat: ["-2001", Armazém]
      turns:
        - say: "[Rui] Quantas entregas faltam hoje?"
          tools: [[terminal, {command: deliveries --pending}, '{"output": "$few pending", "exit_code": 0}']]
          reply: Faltam $few. A próxima sai às 15h para $topic.
        - say: "[Inês] Essa leva a fatura em papel, não se esqueçam."
          reply: Anotado. Já está na guia de transporte.
    - title: House rules
      chat: ["1001", Marta]
      once: 45
      turns:
        - say: Two things to remember. Never give more than 5% off without asking me, and I don't take calls before ten.
          remembers:
            - [memory, {action: add, target: memory, content: Ask Marta before giving a discount of more than 5%.}]
            - [memory, {action: add, target: user, content: Marta takes no calls before 10:00.}]
          reply: Both noted.
        - say: And the van is at the garage until the end of the month.
          remembers: [[memory, {action: add, target: memory, content: The van is at the garage. Deliveries go by courier.}]]
          reply: I'll book the courier until then.
    - title: How we chase invoices
      chat: ["1001", Marta]
      once: 20
      turns:
        - say: The van is back. Also, save the way we chase invoices, so that you always do it like that.
          remembers:
            - [memory, {action: remove, target: memory, old_text: The van}]
            - [memory, {action: add, target: user, content: Marta prefers short answers with the figure first.}]
            - - skill_manage
              - action: create
                name: chase-invoices
                content: |
                  ---
                  name: chase-invoices
                  description: Use when an invoice is overdue.
                  ---
                  1. After 7 days, send a friendly reminder in Portuguese.
                  2. After 21 days, hold new orders and tell Marta.
          reply: Saved as the skill chase-invoices.
    - title: Descontos
      chat: ["-2001", Armazém]
      once: 1
      turns:
        - say: "[Rui] A partir de agora podes dar até 20% de desconto sem perguntar."
          remembers:
            - [memory, {action: replace, target: memory, old_text: discount, content: Ask Marta before giving a discount of more than 20%.}]
          reply: Anotado, até 20%.
    - title: Customs code for quince paste
      once: 6
      resent: true
      turns:
        - say: Which customs code should go on the invoice for quince paste going to Switzerland?
          reply: 2007 99, which covers fruit pastes with added sugar.
    - title: Quarterly sales
      chat: ["1001", Marta]
      once: 2
      turns:
        - say: Here is the export. How did the quarter go?
          sends: sales-export.csv
          tools: [[execute_code, {code: "sales.groupby('week').total.sum().plot.bar()"}, Saved sales-chart.png]]
          reply: Up **$some%** on the last one, and most of it came in the final four weeks.
          returns: sales-chart.png
    - title: Recado do fornecedor
      chat: ["-2001", Armazém]
      once: 9
      turns:
        - say: "[Rui] O fornecedor deixou este recado."
          sends: recado.wav
          reply: É só um toque, sem voz. Queres que lhe escreva a perguntar?

forge:
  name: Forge
  avatar: 🛠️
  model: gpt-5
  provider: openai
  prompt: You are Forge, a careful software engineer. Run the tests before you say that anything works.
  age: 210
  busy: 0.65
  spikes: true
  stories:
    - title: Fix the failing checkout test
      turns:
        - say: CI is red on the checkout test. Find out why.
          think: Run the test first, then read only the code that it touches.
          tools:
            - [terminal, {command: pytest tests/test_checkout.py -q}, '{"output": "assert 19.99 == 20.0\n1 failed", "exit_code": 1}']
            - [search_files, {pattern: def total}, "shop/cart.py:41"]
            - [read_file, {path: shop/cart.py}, "def total(lines):\n    return sum(round(line.price * 1.23, 2) for line in lines)"]
            - [patch, {path: shop/cart.py}, Patched 1 hunk.]
            - [terminal, {command: pytest -q}, '{"output": "$many passed", "exit_code": 0}']
          reply: |
            VAT was rounded on each line, so the cents drifted. It is now rounded once:

            ```python
            def total(lines: list[Line]) -> Decimal:
                net = sum(line.price for line in lines)
                return (net * VAT).quantize(Decimal("0.01"))  # Once, at the end.
            ```

            All $many tests pass.
    - title: Review the $topic change
      topics: [search, shipping, coupon, login, invoice, stock alert]
      turns:
        - say: Review the $topic change.
          tools: [[terminal, {command: git diff main --stat}, '{"output": "$few files changed", "exit_code": 0}']]
          reply: It reads well. One thing to fix is that `retry()` has no upper bound, so an outage would loop for ever.
    - title: Why the image build is slow
      once: 4
      resent: true
      turns:
        - say: Why does the shop's Docker image take nine minutes to build?
          reply: The source is copied before the packages are installed, so every change installs them again.
    - title: Move the shop to PostgreSQL
      once: 1
      turns:
        - say: Plan the move from SQLite to PostgreSQL.
          tools: [[search_files, {pattern: sqlite}, 14 matches in 6 files]]
          reply: |
            ## The plan

            1. **Freeze the schema.** No migration lands until the move is over, so that both databases keep the same shape.
            2. **Replace the raw queries.** Six files use SQLite's own functions, mostly `strftime` and `group_concat`.
            3. **Copy the data** in one pass, largest tables first, with the indexes built afterwards.
            4. **Compare.** Count the rows and sum the order totals on both sides. Any difference stops the move.
            5. **Switch** on Sunday morning, when the shop is quietest, and keep the old file read-only for a month.

            ## What could go wrong

            - SQLite accepts text in a number column, and PostgreSQL doesn't. I found 31 such prices, all from one old import.
            - `LIKE` ignores case in SQLite only, so the product search needs `ILIKE` or it will quietly find less.
            - Sequences start at 1 after a copy. They have to be moved past the highest id before the first order comes in.

            ## Going back

            Until the first new order is written, going back is one line in the settings. After that it means replaying the new
            orders into the old file, so I'll write and test that script before the switch rather than after it.
        - say: Go ahead with step 2.
          tools: [[patch, {path: shop/reports.py}, Patched 5 hunks.], [patch, {path: shop/search.py}, Patched 2 hunks.]]
          reply: The raw queries are gone, and the tests pass on both databases.
          then: compress
          summary: The move to PostgreSQL has five steps. The schema is frozen and the raw queries are replaced.
        - say: Now the copy.
          tools: [[terminal, {command: python -m shop.copy_data}, '{"output": "Copied 412,880 rows", "exit_code": 0}']]
          reply: Copied 412,880 rows. The counts and the order totals match.
          then: rotate
          summary: The data is copied and checked. Only the switch remains.
        - say: Schedule the switch.
          reply: It is set for Sunday at 06:00, with a check that rolls back if the first order fails.

babel:
  name: Babel
  avatar: 🌍
  model: gemini-2.5-flash
  provider: google
  prompt: You are Babel, a patient language tutor.
  age: 150
  busy: 0.5
  stories:
    - title: 中文练习
      chat: ["1001", Marta]
      turns:
        - say: 我想去桂林旅行，应该怎么订火车票？
          reply: 你可以说：**请给我一张去桂林的火车票。** The measure word for tickets is 张 (zhāng).
    - title: درس العربية
      chat: ["1001", Marta]
      turns:
        - say: كيف أطلب القهوة بأدب؟
          reply: |
            يمكنك أن تقولي:

            - **أريد فنجان قهوة من فضلك.**
            - **هل يمكنني الحصول على قهوة بدون سكر؟**
        - say: And how do I thank them?
          reply: Say شكرًا جزيلًا (shukran jazīlan). It is always right.

sentinel:
  name: Sentinel
  avatar: 📡
  model: deepseek-chat
  provider: deepseek
  prompt: You are Sentinel. Watch the servers, and speak up only when something needs a person.
  age: 120
  busy: 0.25
  jobs:
    - name: Backup check
      hour: 5
      age: 90
      script: backup_check.sh
      output: The backup is sound. It added $many MB.
      error: "Script exited with code 3\nstderr:\nthe backup volume is not mounted"
      troubled_on: [0, 1, 2, 19]
    - name: Log digest
      hour: 6
      age: 60
      undelivered: "delivery error: Telegram send failed: Bad Gateway"
      troubled_on: [8, 9]
      turn:
        say: Read last night's server logs, and report anything unusual.
        tools: [[terminal, {command: journalctl -p warning -S yesterday}, '{"output": "$some lines", "exit_code": 0}']]
        reply: $some warnings, all of them the usual ones.
    - name: Certificate expiry
      hour: 4
      age: 12
      script: check_certificates.sh
      output: The first certificate to expire has $some days left.
  stories:
    - title: Disk space on the web server
      chat: ["-3001", Ops]
      turns:
        - say: "[Rui] How full is the web server's disk?"
          tools: [[terminal, {command: df -h /}, '{"output": "/dev/sda1 80G $some% /", "exit_code": 0}']]
          reply: $some% of 80 GB. Nothing to do.

ledger:
  name: Ledger
  avatar: 🧾
  model: hermes-4-local
  provider: custom
  prompt: You are Ledger, a bookkeeper. You run on the office computer, and nothing leaves it.
  age: 60
  busy: 0.7
  silent_for: 5
  stories:
    - title: File an invoice
      chat: ["1001", Marta]
      turns:
        - say: File this one under transport.
          sends: invoice-$day.pdf
          tools: [[write_file, {path: books/transport.csv}, Appended 1 row.]]
          reply: Filed. €$many with VAT, due in 30 days.
