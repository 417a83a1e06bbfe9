# Model-written conversations of a person with their bot, and model-labelled questions about them.
# A turn is what the person said, the reply and, if a tool ran, its output.
# A question is followed by some words of the one message that answers it.
en:
  cron:
    - ["Check the backups and the disks.", "Backup of the database finished. Disk usage on the server is normal."]
    - ["Summarise the inbox.", "No new invoices, no mail from the landlord and no deliveries today."]
    - ["Check the certificates.", "All certificates are valid. Nothing needs renewing this week."]
  conversations:
    - title: Warehouse
      turns:
        - ["The landlord sent the new terms. Worth staying?", "Rent rises 4% but the loading dock gets repaired. Moving would cost more.", "lease_2026.pdf: landlord, tenant, rent, deposit, warehouse, term, notice period"]
        - ["OK, let's renew the lease for two years then.", "Noted. I'll draft the letter."]
        - ["How much do they want up front?", "Three months of rent as a deposit, due on 1 July."]
    - title: Night outage
      turns:
        - ["The shop was down at 3am, what happened?", "The database ran out of disk because old backups were never rotated.", "ERROR database backup failed: no space left on disk; server restarting; backup retry failed"]
        - ["Make sure it doesn't happen again.", "I set backups to be deleted after 14 days and added an alert at 80%."]
    - title: Trip
      turns:
        - ["Find me somewhere to sleep in Ghent for the fair.", "I booked Hotel Harmony, two nights, 268 euros with breakfast.", "search results: hotel Ghent cheap hotels booking nights price breakfast fair train"]
        - ["And getting there?", "Your flight leaves Porto at 06:40 and the train from Brussels takes an hour."]
    - title: Supplier trouble
      turns:
        - ["Nordpak delivered the boxes wet again.", "That is the third damaged delivery. I asked them for a credit note.", "invoice 2231 Nordpak boxes delivery paid; invoice 2240 Nordpak boxes delivery open"]
        - ["I want to switch. Who else is there?", "Cartonex quoted 0.31 a box and delivers on Tuesdays."]
        - ["Don't pay their last invoice until they answer.", "Invoice 2240 is on hold."]
    - title: Home
      turns:
        - ["My daughter is allergic to cashews, remember that for the shopping.", "I will leave out anything with cashews."]
        - ["The guest wifi keeps dropping in the kitchen.", "I moved the router to channel 11, which the neighbours aren't using.", "scan: wifi channel 1 busy, channel 6 busy, channel 11 free, router signal kitchen weak"]
    - title: Website
      turns:
        - ["Browsers warn about our site.", "The certificate expired on Sunday. I renewed it and switched on automatic renewal.", "certbot: certificate expired; renewing certificate; site reload ok"]
        - ["Who registered the domain anyway?", "Marta did, with Gandi, in 2019."]
  questions:
    - ["what did we decide about the warehouse lease", "renew the lease for two years"]
    - ["how big is the deposit the landlord wants?", "Three months of rent"]
    - ["why did the database go down at night?", "ran out of disk"]
    - ["how long do we keep backups now", "after 14 days"]
    - ["which hotel did you book in Ghent?", "Hotel Harmony"]
    - ["when does my flight leave", "06:40"]
    - ["what price did the other box supplier quote?", "Cartonex quoted"]
    - ["which invoice are we holding back", "is on hold"]
    - ["what allergies does my daughter have?", "allergic to cashews"]
    - ["how was the kitchen wifi fixed", "moved the router"]
    - ["when did the certificate expire?", "expired on Sunday"]
    - ["who is our domain registrar", "with Gandi"]
pt:
  cron:
    - ["Verifica as faturas pendentes.", "Não há faturas novas nem pagamentos de clientes em atraso."]
    - ["Lê a agenda.", "Hoje não há reuniões nem consultas marcadas."]
    - ["Verifica o servidor.", "O servidor está a funcionar e as cópias de segurança foram feitas."]
  conversations:
    - title: Obras na loja
      turns:
        - ["Já chegaram os orçamentos para o telhado?", "Chegaram dois: Silva e Filhos pede 8400 euros, e a Telhamar 9100.", "orcamento_silva.pdf telhado obra total prazo; orcamento_telhamar.pdf telhado obra total prazo"]
        - ["Ficamos com o mais barato, mas só começam depois da Páscoa.", "Combinado, vou avisar o senhor Silva."]
    - title: Cliente em atraso
      turns:
        - ["A Padaria Central já pagou?", "Pagaram metade da fatura de março e prometeram o resto para sexta.", "fatura 118 Padaria Central cliente pagamento parcial; fatura 121 cliente pago"]
        - ["Não lhes vendas mais a crédito.", "Fica registado: só a pronto pagamento."]
    - title: Saúde
      turns:
        - ["Marca-me o dentista.", "A consulta ficou para 12 de maio às 15h, com a doutora Reis."]
        - ["A minha mãe toma os comprimidos da tensão ao pequeno-almoço.", "Vou lembrá-la todos os dias às oito."]
    - title: Carrinha
      turns:
        - ["A carrinha chumbou na inspeção.", "Foi por causa dos travões traseiros. A oficina troca-os na quinta.", "relatório inspeção carrinha: travões deficiência, pneus ok, luzes ok, seguro válido"]
        - ["E o seguro, quando acaba?", "A 30 de setembro. A Fidelis faz 60 euros mais barato."]
    - title: Contabilista
      turns:
        - ["O que ficou da reunião com a contabilista?", "Decidiram passar o IVA a trimestral e contratar um estagiário."]
        - ["Onde guardaste os recibos?", "Estão na pasta partilhada, em Finanças/2026.", "copiados 214 recibos para a pasta do servidor"]
  questions:
    - ["quanto custava o orçamento do telhado?", "8400 euros"]
    - ["quando é que começa a obra da loja", "depois da Páscoa"]
    - ["a padaria pagou as faturas?", "Pagaram metade"]
    - ["ainda vendemos a crédito à padaria", "mais a crédito"]
    - ["quando é a minha consulta no dentista?", "12 de maio"]
    - ["que comprimido toma a minha mãe", "comprimidos da tensão"]
    - ["porque é que a carrinha chumbou?", "travões traseiros"]
    - ["quando acaba o seguro da carrinha", "30 de setembro"]
    - ["o que decidimos nas reuniões com a contabilista?", "IVA a trimestral"]
    - ["onde está guardado o recibo", "pasta partilhada"]
zh:
  cron:
    - ["检查数据库备份。", "数据库备份已经完成，服务器运行正常。"]
    - ["检查订单。", "今天没有新的订单，也没有客户退货。"]
    - ["查看日程。", "明天没有会议，也没有航班。"]
  conversations:
    - title: 服务器迁移
      turns:
        - ["数据库太慢了，怎么办？", "订单表缺少索引，我加上以后查询快了二十倍。", "慢查询日志：数据库 订单表 查询 全表扫描 服务器 负载"]
        - ["我们下个月把服务器搬到新加坡吧。", "好的，迁移定在八号凌晨。"]
    - title: 出差
      turns:
        - ["帮我订去成都的机票。", "订好了，周三早上七点的航班，靠窗。", "搜索结果：成都 航班 机票 价格 酒店 早上"]
        - ["酒店呢？", "住在春熙路的锦江宾馆，三晚。"]
    - title: 客户投诉
      turns:
        - ["王女士为什么要退货？", "她收到的茶壶有裂缝，是快递摔坏的。", "订单 8812 客户 退货 茶壶 快递"]
        - ["给她补发一个，再送一盒茶叶。", "已经安排补发。"]
    - title: 家里
      turns:
        - ["儿子的钢琴课改到星期六下午了。", "我已经更新了日程。"]
        - ["房租什么时候交？", "每月五号之前交给李先生，四千二百元。"]
  questions:
    - ["数据库查询慢的原因是什么？", "缺少索引"]
    - ["服务器要搬到哪里", "搬到新加坡"]
    - ["服务器迁移是哪一天？", "八号凌晨"]
    - ["去成都的航班是几点", "早上七点"]
    - ["出差住哪个酒店？", "锦江宾馆"]
    - ["王女士退货的原因", "茶壶有裂缝"]
    - ["儿子什么时候上钢琴课？", "星期六下午"]
    - ["房租是多少钱", "四千二百元"]
